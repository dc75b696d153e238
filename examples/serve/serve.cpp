// Serves a run's predictions to this machine, over HTTP. It needs cpp-httplib and nlohmann/json.
//
//   cmake -B build && cmake --build build && build/serve RUN PORT [PLUGIN_FOLDER]
//   curl localhost:PORT/predict --json '{"before": {"shape": [1, 64], "values": [0.5, ...]}}'
//
// A request has float fields, and the answer has the model's outputs in the same form. Port 0 takes a free
// one.
#include <graft/embed.hpp>
#include <httplib.h>
#include <nlohmann/json.hpp>

#include <iostream>
#include <list>

namespace {

using graft::embed::Results;
using graft::embed::Session;
using nlohmann::json;

template <class T>
json tensor_json(const Results& results, const std::string& name) {
  const graft::embed::Values<T> values = results.values<T>(name);
  return {{"shape", values.shape}, {"values", std::vector<T>(values.begin(), values.end())}};
}

json predict(const Session& session, const json& request) {
  std::list<std::vector<float>> memory;
  std::vector<graft::embed::Field> fields;
  for (const auto& [name, tensor] : request.items()) {
    const std::vector<float>& values = memory.emplace_back(tensor.at("values").get<std::vector<float>>());
    const auto shape = tensor.at("shape").get<std::vector<int64_t>>();
    double count = 1;  // graft cannot know how much memory lies behind a pointer.
    for (const int64_t length : shape) count *= static_cast<double>(length);
    if (count != static_cast<double>(values.size()))
      throw std::invalid_argument("the values of '" + name + "' do not fill its shape");
    fields.emplace_back(name, values.data(), shape);
  }

  const Results results = session.predict(std::move(fields));
  json answer;
  for (const std::string& name : results.names()) {
    const uint8_t type = results.at(name).tensor->dtype.code;
    if (type == kDLFloat) answer[name] = tensor_json<float>(results, name);
    if (type == kDLInt) answer[name] = tensor_json<int64_t>(results, name);
    if (type == kDLBool) answer[name] = tensor_json<bool>(results, name);
  }
  return answer;
}

void serve(const Session& session, int port) {
  httplib::Server server;
  server.set_payload_max_length(size_t{64} << 20);
  // The server's threads share the session.
  server.Post("/predict", [&](const httplib::Request& request, httplib::Response& response) {
    json answer;
    try {
      answer = predict(session, json::parse(request.body));
    } catch (const std::exception& error) {
      const auto* own = dynamic_cast<const graft::embed::Error*>(&error);
      response.status = own != nullptr && own->code() != GRAFT_ERROR_INPUT ? 500 : 400;
      answer = {{"error", error.what()}};
    }
    response.set_content(answer.dump(-1, ' ', false, json::error_handler_t::replace), "application/json");
  });

  const char* const host = "127.0.0.1";
  if (port == 0) {
    port = server.bind_to_any_port(host);
  } else if (!server.bind_to_port(host, port)) {
    port = -1;
  }
  if (port < 0) throw std::runtime_error("cannot listen on that port");
  std::cout << "listening on port " << port << '\n' << std::flush;
  server.listen_after_bind();
}

}  // namespace

int main(int argc, char** argv) try {
  if (argc < 3) throw std::invalid_argument("usage: serve RUN PORT [PLUGIN_FOLDER]");
  graft::embed::Options options;
  options.plugin_path.assign(argv + 3, argv + argc);
  serve(Session::open(argv[1], options), std::stoi(argv[2]));
} catch (const std::exception& error) {
  std::cerr << "serve: " << error.what() << '\n';
  return 1;
}
