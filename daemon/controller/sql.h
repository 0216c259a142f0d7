#pragma once

#include <SQLiteCpp/SQLiteCpp.h>
#include <google/protobuf/message_lite.h>

#include <stdexcept>

// Statements whose values can be protobuf messages.
namespace weft::controller::sql {

template <typename Value>
void bind(SQLite::Statement& statement, int index, const Value& value) {
  if constexpr (std::is_base_of_v<google::protobuf::MessageLite, Value>) {
    const std::string bytes = value.SerializeAsString();
    statement.bind(index, bytes.data(), static_cast<int>(bytes.size()));
  } else {
    statement.bind(index, value);
  }
}

template <typename... Values>
SQLite::Statement query(const SQLite::Database& database, const char* text,
                        const Values&... values) {
  SQLite::Statement statement(database, text);
  [[maybe_unused]] int index = 0;
  (sql::bind(statement, ++index, values), ...);
  return statement;
}

template <typename... Values>
void run(SQLite::Database& database, const char* text, const Values&... values) {
  query(database, text, values...).exec();
}

inline void parse(const SQLite::Column& column, google::protobuf::MessageLite& message) {
  const void* bytes = column.getBlob();
  if (!message.ParseFromArray(bytes, column.getBytes())) {
    throw std::runtime_error("the store holds a damaged " + message.GetTypeName());
  }
}

template <typename Message>
Message parse(const SQLite::Column& column) {
  Message message;
  parse(column, message);
  return message;
}

}  // namespace weft::controller::sql
