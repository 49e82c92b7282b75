// Addresses, a peer's greeting, keys, HTTP calls and what connectors receive. The input is a source's settings, and
// bytes.
#include "fuzz.hpp"
#include "operators/connect/http_server.hpp"
#include "operators/connect/message_decoder.hpp"
#include "operators/outside/access.hpp"
#include "wire/keys/key_files.hpp"
#include "wire/real/address.hpp"
#include "wire/real/hello.hpp"

namespace bennu::fuzz {
namespace {

using connect::Framing;
using connect::MessageDecoder;
using connect::Messages;

bool read_address(std::string_view text, const auto& parse) {
  std::string written;
  if (!accepts([&] { written = parse(text).text(); })) return false;
  invariant(parse(written).text() == written, "an address is read as it is written");
  return true;
}

bool call(std::string_view request) {
  const auto echo = [](const connect::HttpCall& call) { return connect::HttpReply::error(200, call.body); };
  const connect::HttpService service{{{"POST", "/", echo}, {"GET", "/rows", echo}}, "key", 64};
  return connect::answer_http(service, request).starts_with("HTTP/1.1 200");
}

bool read_without_settings(std::string_view input) {
  bool taken = call(input);
  taken |= read_address(input, parse_address);
  taken |= read_address(input, [](std::string_view text) { return outside::Endpoint::parse(text); });
  taken |= accepts([&] { outside::Url::of_http(input); });
  taken |= accepts([&] { outside::Url::of_mqtt(input); });
  taken |=
      accepts<DecodeError>([&] { invariant(encode_hello(decode_hello(input)) == input, "a greeting has one form"); });
  taken |= decode_rebuff(input).has_value();
  taken |= accepts<DecodeError>([&] { decode<Certificate>(input).is_signed_by({}); });
  taken |= accepts<DecodeError>([&] { key_in(input); });
  taken |= accepts([&] { read_token(input); });
  taken |= accepts([&] { read_keys(input); });
  return taken;
}

struct Decoded {
  std::vector<std::int64_t> times;
  std::size_t rejected = 0;

  void add(MessageDecoder& decoder, const Messages& messages) {
    const auto add_times = [&](const Batch& rows) {
      for (const std::int64_t time : rows.find(kTimestampColumn)->ints()) times.push_back(time);
    };
    decoder.decode(messages, {add_times, [&](const Batch& rows) { rejected += rows.rows(); }});
    decode_into(encode(decoder), decoder);
  }
  bool operator==(const Decoded&) const = default;
};

Decoded read_lines(const Params& params, std::string_view stream, std::size_t bytes_at_once) {
  MessageDecoder decoder(params, Framing::kLines, "origin");
  connect::LineCutter cutter({.longest = 200, .header = decoder.expects_header()}, "peer");
  Decoded decoded;
  for (std::size_t at = 0; at < stream.size(); at += bytes_at_once) {
    decoded.add(decoder, cutter.add(stream.substr(at, bytes_at_once)));
  }
  decoded.add(decoder, cutter.finish(true));
  return decoded;
}

bool run(std::string_view input) {
  const Settings settings = settings_in(take_part(input));
  if (settings.empty()) return read_without_settings(input);
  std::optional<Params> params;
  std::optional<MessageDecoder> decoder;
  if (!accepts(
          [&] { decoder.emplace(params.emplace(MessageDecoder::declared(), settings), Framing::kMessages, ""); })) {
    return false;
  }
  Decoded message;
  message.add(*decoder, {{"topic", Bytes(input)}});
  Decoded lines;
  if (accepts([&] { lines = read_lines(*params, input, input.size()); })) {
    invariant(read_lines(*params, input, input.size() / 4 + 1) == lines, "how a stream arrives changes no row");
  }
  return !message.times.empty();
}

std::vector<Bytes> seeds() {
  const std::string head = " HTTP/1.1\r\nAuthorization: Bearer key\r\n";
  return {
      "[fe80::1%lo]:7400",
      "localhost:80",
      "https://example.org:8443/a?b=c#d",
      "mqtts://127.0.0.1",
      encode_hello({.node = NodeId{1}, .address = "127.0.0.1:7400"}),
      encode_hello(
          {.node = NodeId{1}, .address = with_key({}, "a:1"), .certificate = encode(Certificate{.name = "a"})}),
      encode_rebuff({.text = "why"}),
      token_of({.name = "a"}),
      text_of({.certificate = Certificate()}),
      "POST /" + head + "Content-Length: 2\r\n\r\n{}GET /rows?after=1&limit=2" + head + "\r\n",
      "POST /" + head + "Transfer-Encoding: chunked\r\n\r\n2\r\n{}\r\n0\r\n\r\n",
      "format=json" + kNextPart + R"([{"timestamp":1700000000,"a":{"b":"}\""}}, {"v":[1,2],"n":null}])",
      "format=json\ntime=t\ncolumns.n=double" + kNextPart + "{\"t\":\"2024-03-01 12:00\",\"n\":1}\r\n{\"n\":\"x\"}\n",
      "format=csv\ndecimal=comma" + kNextPart + "\xef\xbb\xbfid;temp\n\"a;\";20,5\nid;temp\nb;\n",
      "names=day,hour,x\ntime=day,hour\ntime_format=dmy\nzone=-03:00" + kNextPart + "1.3.2024 12:00 1\n",
      "format=value" + kNextPart + "21\n21.375\ntrue\n",
      "format=text" + kNextPart + "any\ntext"};
}

const bool kAdded = add_target({"connections", run, seeds});

}  // namespace
}  // namespace bennu::fuzz
