#include "wire/real/doorkeeper.hpp"

#include <fmt/core.h>

#include <vector>

#include "base/archive.hpp"
#include "base/error.hpp"
#include "base/text.hpp"
#include "wire/real/zmq_socket.hpp"

namespace bennu {
namespace {

// The parts of a request in ZeroMQ's authentication protocol (its RFC 27).
constexpr std::size_t kRequestId = 1;
constexpr std::size_t kClientKey = 6;

}  // namespace

Doorkeeper::Doorkeeper(Loop& loop, zmq::context_t& context, std::shared_ptr<const KeyRing> keys)
    : keys_(std::move(keys)), handshakes_(context, zmq::socket_type::rep) {
  handshakes_.set(zmq::sockopt::linger, 0);
  handshakes_.bind("inproc://zeromq.zap.01");
  interest_ = loop.watch(handshakes_.get(zmq::sockopt::fd), [this] { answer_handshakes(); });
  answer_handshakes();  // The descriptor signals only after a call has found nothing.
}

// Every key passes here, so that its bearer can be told why it is turned away. This only labels the connection with it.
void Doorkeeper::answer_handshakes() {
  for (zmq::message_t part; receive_part(handshakes_, part);) {
    std::vector<std::string> request{part.to_string()};
    while (part.more() && receive_part(handshakes_, part)) request.push_back(part.to_string());
    const std::string label = to_base64(request.at(kClientKey));
    for (const std::string& reply : {request.front(), request.at(kRequestId), Bytes("200"), Bytes(), label}) {
      uninterrupted([&] { return handshakes_.send(zmq::buffer(reply), zmq::send_flags::sndmore); });
    }
    uninterrupted([&] { return handshakes_.send(zmq::message_t(), zmq::send_flags::none); });
  }
}

Bearer Doorkeeper::identify(const Hello& hello, const Key& proved) const {
  if (hello.certificate.empty()) throw DecodeError("the key is not enrolled");
  const auto certificate = decode<Certificate>(hello.certificate);
  if (certificate.key != proved || !certificate.is_signed_by(keys_->site)) {
    throw DecodeError("the key is not one of this site");
  }
  if (is_revoked(proved)) throw DecodeError(fmt::format("the key of {} is revoked", in_quotes(certificate.name)));
  return {hello.node, proved, certificate};
}

Bearer Doorkeeper::identify_caller(const Hello& hello, const zmq::message_t& greeting) const {
  const char* label = zmq_msg_gets(greeting.handle(), "User-Id");
  const Key proved = key_from_base64(label == nullptr ? "" : label);
  const bool comes_to_enrol = hello.certificate.empty() && keys_->signing;
  Bearer bearer = comes_to_enrol ? Bearer{hello.node, proved} : identify(hello, proved);
  // Nodes have odd ids. Any other caller is known by an even one, so whatever id it claims, it is not taken for a node.
  if (!bearer.is_layer() && !bearer.is(KeyRole::kCore)) {
    bearer.node = NodeId{(stable_hash(bytes_of(proved), static_cast<std::uint64_t>(hello.node)) | 2U) & ~1ULL};
  }
  return bearer;
}

Bearer Doorkeeper::identify_answerer(const Hello& hello, const Key& dialled) const {
  Bearer bearer = identify(hello, dialled);
  if (!bearer.is_layer() && !bearer.is(KeyRole::kCore)) throw DecodeError("the key is not that node's");
  return bearer;
}

void Doorkeeper::close() {
  interest_.reset();
  handshakes_.close();
}

}  // namespace bennu
