#include "tests/standins/cuda/board.h"

#include <fcntl.h>
#include <linux/futex.h>
#include <sys/mman.h>
#include <sys/syscall.h>

#include <climits>
#include <cstring>
#include <filesystem>
#include <map>
#include <random>

namespace weft::standin {
namespace {

constexpr size_t kHeaderBytes = 1 << 20;
// Only what is written takes memory.
constexpr size_t kFileBytes = kHeaderBytes + 2 * Board::kMaxPostBytes * kMaxRanks;

struct Id {
  uint64_t magic;
  char path[64];
};

std::map<uint64_t, UniqueFd> made_here;

Id read_id(const ncclUniqueId& id) {
  Id contents{};
  std::memcpy(&contents, &id, sizeof contents - 1);
  return contents;
}

}  // namespace

ncclUniqueId Board::create() {
  std::random_device random;
  Id contents{uint64_t{random()} << 32 | random()};
  UniqueFd file(checked(memfd_create("nccl-standin", MFD_CLOEXEC), "memfd_create"));
  checked(ftruncate(file.get(), kFileBytes), "ftruncate");
  checked(pwrite(file.get(), &contents.magic, sizeof contents.magic, 0), "pwrite");
  std::snprintf(contents.path, sizeof contents.path, "/proc/%s/fd/%d",
                std::filesystem::read_symlink("/proc/self").c_str(), file.get());
  made_here[contents.magic] = std::move(file);
  ncclUniqueId id{};
  std::memcpy(&id, &contents, sizeof contents);
  return id;
}

std::unique_ptr<Board> Board::open(const ncclUniqueId& id) {
  const Id contents = read_id(id);
  const UniqueFd file(::open(contents.path, O_RDWR | O_CLOEXEC));
  uint64_t magic = 0;
  if (pread(file.get(), &magic, sizeof magic, 0) < 0 || magic != contents.magic) return nullptr;
  void* mapped =
      mmap(nullptr, kFileBytes, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_NORESERVE, file.get(), 0);
  if (mapped == MAP_FAILED) return nullptr;
  madvise(mapped, kFileBytes, MADV_DONTDUMP);
  return std::unique_ptr<Board>(new Board(static_cast<Header*>(mapped)));
}

void Board::retire(const ncclUniqueId& id) { made_here.erase(read_id(id).magic); }

Board::~Board() { munmap(header_, kFileBytes); }

bool Board::check_in(int rank, int ranks, uint64_t node, uint64_t gpu, int version) {
  int agreed = 0;
  if (!header_->ranks.compare_exchange_strong(agreed, ranks) && agreed != ranks) return false;
  Seat& mine = seat(rank);
  if (mine.taken.exchange(1) != 0) return false;
  mine.node = node;
  mine.gpu = gpu;
  mine.version = version;
  if (++header_->arrived == ranks) announce();
  return true;
}

bool Board::everyone_checked_in() const { return header_->arrived == header_->ranks; }

Post& Board::post(int rank, uint64_t step) const { return header_->posts[rank][step % 2]; }

std::byte* Board::data(int rank, uint64_t step) const {
  return reinterpret_cast<std::byte*>(header_) + kHeaderBytes +
         (2 * static_cast<size_t>(rank) + step % 2) * kMaxPostBytes;
}

void Board::publish(int rank, uint64_t step) {
  seat(rank).steps = step + 1;
  if (complete(step)) announce();
}

bool Board::complete(uint64_t step) const {
  for (int rank = 0; rank < header_->ranks; ++rank) {
    if (seat(rank).steps <= step) return false;
  }
  return true;
}

void Board::announce() {
  ++header_->changes;
  syscall(SYS_futex, &header_->changes, FUTEX_WAKE, INT_MAX);
}

void Board::await_change(uint32_t seen) const {
  const timespec limit{.tv_nsec = 100'000'000};
  syscall(SYS_futex, &header_->changes, FUTEX_WAIT, seen, &limit);
}

}  // namespace weft::standin
