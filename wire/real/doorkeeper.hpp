#pragma once

#include <memory>
#include <set>
#include <zmq.hpp>

#include "wire/real/gate.hpp"
#include "wire/real/hello.hpp"
#include "wire/real/loop.hpp"

namespace bennu {

// Finds out who is at the other end of a new connection. CURVE proves that the peer has a key, and its greeting must
// then bring the site's certificate for that key.
class Doorkeeper {
 public:
  Doorkeeper(Loop& loop, zmq::context_t& context, std::shared_ptr<const KeyRing> keys);

  const KeyRing& keys() const { return *keys_; }

  // Both throw a DecodeError that says why it is turned away.
  Bearer identify_caller(const Hello& hello, const zmq::message_t& greeting) const;
  Bearer identify_answerer(const Hello& hello, const Key& dialled) const;

  void revoke(const Key& key) { revoked_.insert(key); }
  bool is_revoked(const Key& key) const { return revoked_.contains(key); }
  void close();

 private:
  Bearer identify(const Hello& hello, const Key& proved) const;
  void answer_handshakes();

  std::shared_ptr<const KeyRing> keys_;
  std::set<Key> revoked_;
  zmq::socket_t handshakes_;
  Loop::Interest interest_;
};

}  // namespace bennu
