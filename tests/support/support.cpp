#include "support/support.h"

#include <cmath>
#include <cstring>

#include "common/program.h"

namespace graft::core {

namespace {

/// The variables are for tests/gpu/check, which runs the tests on another machine.
fs::path folder_from(const char* variable, const fs::path& usual) {
  return environment(variable).empty() ? usual : fs::path(environment(variable));
}

}  // namespace

fs::path source_dir() { return folder_from("GRAFT_SOURCE_DIR", SOURCE_DIR); }

fs::path build_dir() { return own_program().parent_path().parent_path(); }

fs::path shared_dir() { return folder_from("GRAFT_REFERENCE_DIR", source_dir().parent_path() / "shared"); }

fs::path Scratch::write(const fs::path& name, std::string_view content) const {
  const fs::path file = path() / name;
  make_folder(file.parent_path());
  write_file(file, content, false);
  return file;
}

std::string input_error(const std::function<void()>& action) {
  try {
    action();
  } catch (const InputError& error) {
    return error.what();
  }
  return "(no InputError was thrown)";
}

Array floats(Shape shape, const std::vector<float>& values) {
  Array array(DType::f32, std::move(shape));
  if (array.size() != values.size()) throw Error("the values do not fill the shape");
  std::ranges::copy(values, array.as<float>().begin());
  return array;
}

bool identical(const Array& a, const Array& b) {
  return a.dtype() == b.dtype() && a.shape() == b.shape() && std::memcmp(a.data(), b.data(), a.bytes()) == 0;
}

double relative_error(const Array& got, const Array& expected) {
  if (got.dtype() != DType::f32 || expected.dtype() != DType::f32 || got.shape() != expected.shape()) {
    throw Error("cannot compare ", dtype_name(got.dtype()), shape_text(got.shape()), " with ",
                dtype_name(expected.dtype()), shape_text(expected.shape()));
  }
  double difference = 0;
  double norm = 0;
  for (size_t i = 0; i < got.size(); ++i) {
    const double wanted = expected.as<float>()[i];
    difference += std::pow(got.as<float>()[i] - wanted, 2);
    norm += wanted * wanted;
  }
  return difference == 0 ? 0 : std::sqrt(difference / norm);
}

}  // namespace graft::core

int main(int argc, char** argv) {
  graft::core::locate_installation();
  testing::InitGoogleMock(&argc, argv);
  return RUN_ALL_TESTS();
}
