/* The calls of the CUDA driver API that a vectoradd needs. It adds on the CPU, as well as the card named does. */
char *getenv(const char *), *strstr(const char *, const char *);
void *malloc(unsigned long), *memcpy(void *, const void *, unsigned long);
int open(const char *, int), close(int), snprintf(char *, unsigned long, const char *, ...), pause(void);
long read(int, void *, unsigned long);

static char card[512];
static void *current;

int cuInit(unsigned flags) {
  char path[512], *folder = getenv("LAB_DEVICES");
  for (int index = 0; index < 16; index++) {
    snprintf(path, sizeof path, "%s/nvidia%d", folder ? folder : "/dev", index);
    int file = open(path, 0);
    long size = read(file, card, sizeof card - 1);
    close(file);
    card[size > 0 ? size : 0] = 0;
    if (strstr(card, getenv("CUDA_VISIBLE_DEVICES"))) return strstr(card, "ERROR=hang") ? pause() : 0;
  }
  return 100;
}
int cuGetErrorString(int code, const char **text) {
  *text = code == 100 ? "no CUDA-capable device is detected" : "invalid argument";
  return 0;
}
int cuDeviceGet(int *device, int ordinal) { return *device = ordinal; }
int cuDevicePrimaryCtxRetain(void **context, int device) { return !(*context = card); }
int cuCtxSetCurrent(void *context) { return (current = context) != card; }
int cuModuleLoadData(void **module, char *text) { return !(current && (*module = strstr(text, ".entry "))); }
int cuModuleGetFunction(void **function, char *module, const char *name) { return !(*function = strstr(module, name)); }
int cuMemAlloc_v2(void **pointer, unsigned long size) { return !(*pointer = malloc(size)); }
int cuMemcpyHtoD_v2(void *to, const void *from, unsigned long size) { return !memcpy(to, from, size); }
int cuMemcpyDtoH_v2(void *to, const void *from, unsigned long size) { return !memcpy(to, from, size); }
int cuCtxSynchronize(void) { return 0; }
int cuLaunchKernel(void *function, unsigned blocks, unsigned y, unsigned z, unsigned threads, unsigned ty, unsigned tz,
                   unsigned shared, void *stream, float ***vectors, void *extra) {
  for (unsigned index = 0; index < blocks * threads; index++) (*vectors[2])[index] = (*vectors[0])[index] + (*vectors[1])[index];
  if (strstr(card, "ERROR=1")) (*vectors[2])[0] = 0;
  return 0;
}
