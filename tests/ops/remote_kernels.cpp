// Serves the CPU kernels to remote_kernels.py. A request is a line: the kernel, the threads, and
// pairs of a name and a number. A pointer is an offset into the file that both have mapped.
#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <iostream>
#include <map>
#include <sstream>

#include "cpu.h"
#include "named.h"

using namespace graphpath;

struct Request {
  char* memory;
  std::map<std::string, double> numbers;

  template <class Number>
  void read(const char* name, Number& field) const {
    field = static_cast<Number>(numbers.at(name));
  }

  template <class Item>
  void read(const char* name, Item*& field) const {
    const Size offset = numbers.count(name) ? numbers.at(name) : 0;
    field = offset ? reinterpret_cast<Item*>(memory + offset) : nullptr;
  }

  template <class Arguments>
  Arguments as() const {
    Arguments arguments;
    fill(arguments, *this);
    return arguments;
  }
};

int main(int, char** arguments) {
  const int file = open(arguments[1], O_RDWR);
  void* memory =
      mmap(nullptr, lseek(file, 0, SEEK_END), PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
  for (std::string line, kernel, name; std::getline(std::cin, line);) {
    std::istringstream words(line);
    Request request{static_cast<char*>(memory), {}};
    int threads;
    words >> kernel >> threads;
    while (words >> name) words >> request.numbers[name];
    if (kernel == "attention") run_on_cpu(request.as<Attention<float>>(), 4, threads);
    if (kernel == "projection") run_on_cpu(request.as<Projection<float>>(), 4, threads);
    if (kernel == "columns") gather_columns(request.as<RowsToColumns>(), threads);
    std::cout << "done" << std::endl;
  }
}
