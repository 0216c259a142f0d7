#include "daemon/admin.h"

#include <fmt/core.h>
#include <sys/stat.h>

#include <CLI/CLI.hpp>

#include "common/options.h"
#include "common/text.h"
#include "daemon/access/keyring.h"
#include "daemon/controller/controller.h"
#include "daemon/controller/schema.h"

namespace weft {
namespace {

struct AdminOptions {
  std::string data_dir = controller::Options().data_dir;
  std::string credentials;
  std::string file;
  std::string role;
  std::string name;
  Seconds validity{access::kDefaultValidSeconds};

  // WEFT_CREDENTIALS often names an operator's own file, which says nothing of the controller's.
  access::Keyring keyring() const {
    const bool is_a_clients = std::filesystem::is_regular_file(credentials) &&
                              read_credentials(credentials).identity.role != Role::kController;
    return {data_dir, is_a_clients ? "" : credentials};
  }
};

void show_credentials(const std::string& file) {
  const Credentials held = read_credentials(file);
  fmt::print("role {}, name {}, expires {}, key {}\n", role_name(held.identity.role),
             printable(held.identity.name), format_time(held.expires_at),
             held.identity.fingerprint);
}

void issue_credentials(const AdminOptions& options) {
  const Role role = role_named(options.role);
  const std::string usual_name = role == Role::kAgent ? kAnyNode : role_name(role);
  options.keyring().issue(role, options.name.empty() ? usual_name : options.name,
                          options.validity.count(), options.file);
  show_credentials(options.file);
}

}  // namespace

void add_admin_commands(CLI::App& app) {
  const auto options = std::make_shared<AdminOptions>();
  const auto with_folder = [&](CLI::App* command) {
    command->add_option("--data-dir", options->data_dir, "The controller's")
        ->type_name("DIR")
        ->capture_default_str();
    return command;
  };

  CLI::App* credentials =
      with_folder(app.add_subcommand("credentials", "Issue, show and revoke credentials"));
  credentials->require_subcommand(1)
      ->add_option("--credentials", options->credentials, "As given to the controller")
      ->type_name("PATH");

  CLI::App* issue = credentials->add_subcommand("issue", "Write a new credentials file");
  issue->add_option("role", options->role)
      ->required()
      ->check(CLI::IsMember({"agent", "viewer", "operator", "controller"}, CLI::ignore_case));
  issue->add_option("file", options->file)->required();
  issue->add_option("--name", options->name, "A person for the log, or an agent's only node");
  add_duration(*issue, "--valid-for", options->validity, "Until it expires");
  issue->callback([options] { issue_credentials(*options); });

  CLI::App* show = credentials->add_subcommand("show", "Print a file's role, name and expiry");
  show->add_option("file", options->file)->required();
  show->callback([options] { show_credentials(options->file); });

  CLI::App* revoke = credentials->add_subcommand("revoke", "Shut out a key, at once and for good");
  revoke->add_option("file", options->file, "Or the key's fingerprint")->required();
  revoke->callback(
      [options] { fmt::print("revoked {}\n", options->keyring().revoke(options->file)); });

  CLI::App* backup = with_folder(app.add_subcommand("backup", "Copy the store to a new file"));
  backup->add_option("file", options->file)->required();
  backup->callback([options] {
    umask(S_IRWXG | S_IRWXO);
    controller::back_up_database(std::filesystem::path(options->data_dir) / controller::kStoreFile,
                                 options->file);
  });
}

}  // namespace weft
