/* How the host finds a plugin: the manifest, and the one exported symbol. */
#ifndef GRAFT_ABI_ENTRY_H
#define GRAFT_ABI_ENTRY_H
/* NOLINTBEGIN(modernize-*): this is C. */

#include <graft/abi/host.h>

/* The manifest is the ELF section of this name. The host reads it from the file, so listing plugins
 * runs none of their code. It is a series of "key=value" strings, each ended by one or more NULs:
 *   abi=1.0                 required; of several the highest counts, and their majors must agree
 *   provides=model:my_gan   once for each component
 *   name=my_gan             the library's name; by default that of the file
 *   version=1.2.0           the library's version
 *   libtorch=2.14.1         only if it links LibTorch; a host with another one refuses it
 * The linker may join many files' records. Unknown keys, and a later name or version, are ignored. */
#define GRAFT_MANIFEST_SECTION ".graft_manifest"

/* graft_add_plugin() defines these two. */
#ifndef GRAFT_PLUGIN_NAME
#define GRAFT_PLUGIN_NAME ""
#endif
#ifndef GRAFT_PLUGIN_VERSION
#define GRAFT_PLUGIN_VERSION "0.0.0"
#endif

#define GRAFT_QUOTE_(text) #text
#define GRAFT_QUOTE(text) GRAFT_QUOTE_(text)

/* `retain` keeps the record when the linker drops unreferenced sections. */
#ifdef __has_attribute
#if __has_attribute(retain)
#define GRAFT_IN_MANIFEST __attribute__((used, retain, section(GRAFT_MANIFEST_SECTION)))
#endif
#endif
#ifndef GRAFT_IN_MANIFEST
#define GRAFT_IN_MANIFEST __attribute__((used, section(GRAFT_MANIFEST_SECTION)))
#endif

/* Puts a component into the manifest: GRAFT_PROVIDES(model, my_gan); */
/* clang-format off */
#define GRAFT_PROVIDES(kind, name)                                         \
  GRAFT_IN_MANIFEST static const char graft_manifest_##kind##_##name[] =   \
      "abi=" GRAFT_QUOTE(GRAFT_ABI_MAJOR) "." GRAFT_QUOTE(GRAFT_ABI_MINOR) \
      "\0name=" GRAFT_PLUGIN_NAME                                          \
      "\0version=" GRAFT_PLUGIN_VERSION                                    \
      "\0provides=" #kind ":" #name
/* clang-format on */

/* What the entry point returns. It and the tables that it gives out last until the process ends:
 * the host never unloads a library. */
typedef struct graft_plugin {
  uint32_t struct_size; /* sizeof(graft_plugin) */
  uint16_t abi_major;   /* GRAFT_ABI_MAJOR */
  uint16_t abi_minor;   /* GRAFT_ABI_MINOR */
  /* The hooks of a component in the manifest: a graft_model for kind "model", a graft_loss for
   * "loss", and so on. NULL for any other. */
  const void* (*find)(const char* kind, const char* name);
} graft_plugin;

/* The one exported symbol has this name and type. The host calls it once, before any hook. */
#define GRAFT_ENTRY_SYMBOL "graft_plugin_entry"
typedef const graft_plugin* (*graft_entry_function)(const graft_host* host);

#ifdef __cplusplus
#define GRAFT_EXPORT extern "C" __attribute__((visibility("default")))
#else
#define GRAFT_EXPORT __attribute__((visibility("default")))
#endif

/* A plugin in C defines this; the C++ layer has its own definition. */
#ifndef __cplusplus
GRAFT_EXPORT const graft_plugin* graft_plugin_entry(const graft_host* table);
#endif

/* NOLINTEND(modernize-*) */
#endif
