graft_find_library(onig oniguruma.h)
graft_find_library(utf8proc utf8proc.h)

# tokenizer/ is a library, which other bundled plugins link too.
file(GLOB tokenizer_sources CONFIGURE_DEPENDS tokenizer/*.cpp)
add_library(graft_tokenizer STATIC ${tokenizer_sources})
target_include_directories(graft_tokenizer PUBLIC .)
target_compile_definitions(graft_tokenizer PRIVATE GRAFT_TARGET_ABI_MINOR=1)
target_compile_options(graft_tokenizer PRIVATE $<$<CONFIG:Release>:-O2>)
target_link_libraries(graft_tokenizer PUBLIC external::utf8proc
                      PRIVATE graft::sdk Boost::headers external::onig external::xxhash nlohmann_json::nlohmann_json)
set_target_properties(graft_tokenizer PROPERTIES POSITION_INDEPENDENT_CODE ON CXX_VISIBILITY_PRESET hidden
                      VISIBILITY_INLINES_HIDDEN ON UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)

graft_add_plugin(text ABI_MINOR 1 SOURCES cut.cpp documents.cpp files.cpp text.cpp text_file.cpp token_file.cpp)
set_target_properties(text PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
target_link_libraries(text PRIVATE graft_tokenizer external::xxhash nlohmann_json::nlohmann_json)
