/* usage: loads LIBRARY [FUNCTION...]
 *
 * Prints the file that holds each of the named functions, or else each in the library's `functions`. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <link.h>
#include <stdio.h>

static void print_file_of(void *function) {
  Dl_info info;
  puts(dladdr(function, &info) ? info.dli_fname : "nowhere");
}

int main(int count, char **words) {
  void *library = dlopen(words[1], RTLD_NOW);
  if (!library) return fprintf(stderr, "%s\n", dlerror()), 1;
  /* The next after the program is the preloaded library, unless that is taken for the caller. */
  if (!dlsym(RTLD_NEXT, "fftune_version")) return 2;
  for (int word = 2; word < count; ++word) {
    void *function = dlsym(library, words[word]);
    if (!function != !!dlerror()) return 3;
    print_file_of(function);
  }
  if (count > 2) return 0;

  void **functions = dlsym(library, "functions");
  Dl_info info;
  const ElfW(Sym) *array;
  dladdr1(functions, &info, (void **)&array, RTLD_DL_SYMENT);
  for (size_t at = 0; at < array->st_size / sizeof *functions; ++at) print_file_of(functions[at]);
  return 0;
}
