#include "cli/site_call.hpp"

#include "fleet/site_client.hpp"

namespace bennu::cli {

std::optional<SiteAnswer> ask_site(const Arguments& arguments, SiteQuestion question,
                                   std::shared_ptr<const KeyRing> keys) {
  CoreCall call(arguments, std::move(keys));
  SiteClient client(call.world(), call.addresses());
  std::optional<SiteAnswer> answer;
  client.ask(std::move(question), [&](SiteAnswer given) {
    call.end(given.outcome);
    answer = std::move(given);
  });
  call.run(client);
  return answer;
}

}  // namespace bennu::cli
