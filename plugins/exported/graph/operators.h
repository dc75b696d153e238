// Which operators a graph may call, and what their schemas say.
#pragma once

#include <graft/graft.hpp>

#include "graph/graph.h"

namespace exported {

struct Schema {
  struct Parameter {
    std::string name;
    bool written;
    bool aliased;  ///< A result may share its memory.
  };

  const graft_op* op;
  std::vector<Parameter> parameters;
  size_t results;
  bool random;

  /// The number of parameters if there is none of that name.
  size_t position(std::string_view name) const;
};

/// It is an InputError if an archive may not make this call.
void require_allowed(const Node& node);

/// Of a call. An unknown operator is an InputError.
const Schema& schema_of(const Node& node);

}  // namespace exported
