// The C++ layer: header-only, compiled into the plugin, and written on the C ABI alone.
// docs/plugins.md builds a model with it, and plugins/dcgan is a full example.
#pragma once

#include <graft/cpp/autograd.hpp>
#include <graft/cpp/components.hpp>
#include <graft/cpp/context.hpp>
#include <graft/cpp/map.hpp>
#include <graft/cpp/modes.hpp>
#include <graft/cpp/nn.hpp>
#include <graft/cpp/region.hpp>
#include <graft/cpp/register.hpp>
#include <graft/cpp/setup.hpp>
#include <graft/cpp/tensor.hpp>
#include <graft/cpp/transformer.hpp>
