#include "operators/io/field_splitter.hpp"

#include <fmt/format.h>
#include <gmock/gmock.h>

#include "base/random.hpp"

namespace bennu::test {
namespace {

// Some letters differ from a separator in one bit, or by one, which a search by words could confuse.
std::string random_field(Random& random) {
  constexpr std::string_view kLetters = "a1-+:<}\xAC\xBB\x89\xFC\xFF";
  std::string field(random.below(11), ' ');
  for (char& letter : field) letter = kLetters[random.below(kLetters.size())];
  return field;
}

TEST(FieldSplitter, FindsSeparatorsAtEveryPlaceInRecordsOfEveryLength) {
  Random random(1);
  FieldSplitter splitter;
  for (int trial = 0; trial < 2000; ++trial) {
    std::vector<std::string> fields(1 + random.below(6));
    for (std::string& field : fields) field = random_field(random);
    for (const std::string_view separator : {",", ";", "\t", "|", " "}) {
      const std::string record = fmt::format("{}", fmt::join(fields, separator));
      ASSERT_EQ(splitter.split(record, separator.front(), fields.size()), FieldSplitter::Outcome::kComplete);
      ASSERT_THAT(splitter.fields(), testing::ElementsAreArray(fields)) << record;
    }
  }
}

TEST(FieldSplitter, TakesTabsAndSpacesAlikeForBlanks) {
  FieldSplitter splitter;
  splitter.split(" one\ttwo \t three\t", FieldSplitter::kBlanks);
  EXPECT_THAT(splitter.fields(), testing::ElementsAre("one", "two", "three"));
}

}  // namespace
}  // namespace bennu::test
