/* Stands in for NVIDIA's driver and for NVML: one GPU, which is busy 87% of the time. */
#include <string.h>

/* NOLINTBEGIN(misc-use-internal-linkage): graft looks them up by name. */
static const char place[] = "0000:3B:00.0";

int cuInit(unsigned flags) { return (int)flags; }

int cuDeviceGetCount(int* count) {
  *count = 1;
  return 0;
}

int cuDeviceGet(int* device, int index) {
  *device = index;
  return 0;
}

int cuDeviceGetPCIBusId(char* text, int room, int device) {
  strncpy(text, place, (size_t)room);
  return device;
}

int nvmlInit_v2(void) { return 0; }

int nvmlDeviceGetHandleByPciBusId_v2(const char* text, const void** handle) {
  *handle = place;
  return strcmp(text, place);
}

int nvmlDeviceGetUtilizationRates(const void* handle, unsigned percent[2]) {
  percent[0] = 87;
  percent[1] = 12;
  return handle != place;
}
/* NOLINTEND(misc-use-internal-linkage) */
