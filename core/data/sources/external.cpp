// external: only the description of data whose batches a program gives through <graft/embed.h>.
#include "data/sources/source.h"

namespace graft::core {
namespace {

class External : public Source {
 public:
  External(const Section& section, const DataRole& role) {
    if (role.validates) section.fail("source", "is external, which has no samples to validate on.");
    description_["size"] =
        section.integer("samples", 1'000'000, Range::at_least(1), "How many samples count as an epoch.");
    if (const int64_t classes = section.integer("classes", 0, {0, 1e6}, "The classes of the field 'label'."))
      description_["classes"] = numbered_classes(classes);
    const Section fields = section["fields"];
    for (const std::string& name : fields.names()) {
      const Shape shape = fields.entry(
          name, Option::Type::integer,
          "One sample's shape, such as [3, 32, 32], or [] for a number. A last axis of -1 varies.", true);
      for (size_t axis = 0; axis < shape.size(); ++axis) {
        if (shape[axis] < 1 && (shape[axis] != -1 || axis + 1 < shape.size())) {
          fields.fail(name,
                      str("is ", shape_text(shape), ", but sizes are at least 1, or -1 in last place."));
        }
      }
      description_["shape." + name] = shape;
    }
    if (fields.names().empty()) absent_fields_ = fields.key();
  }

  Content content() const override { return Content::tensors; }
  bool has_samples() const override { return false; }

  Json open(const PriorData& /*prior*/) override {
    if (!absent_fields_.empty()) {
      throw InputError(absent_fields_,
                       " must give each field's shape, as in {image: [3, 32, 32], label: []}");
    }
    return description_;
  }

  RawSample read(int64_t /*index*/, Key /*key*/) const override {
    throw Error("external data has no samples");
  }

 private:
  Json description_;
  std::string absent_fields_;  ///< Their key, if the config lists none.
};

}  // namespace

std::unique_ptr<Source> make_external(const Section& section, const DataRole& role) {
  return std::make_unique<External>(section.own(), role);
}

}  // namespace graft::core
