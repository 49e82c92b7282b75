#include <fmt/core.h>

#include <algorithm>
#include <filesystem>
#include <random>

#include "support.hpp"

namespace bennu::test {
namespace {

using testing::AllOf;
using testing::Contains;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::SizeIs;

using Lines = std::vector<std::string>;

// Enough rows that what follows them is not in the sample.
constexpr std::size_t kPastSample = 60'000;

std::string repeated(const std::string& text, std::size_t times) {
  std::string all;
  for (std::size_t i = 0; i < times; ++i) all += text;
  return all;
}

Lines texts(const std::vector<Value>& values) {
  Lines lines(values.size());
  std::transform(values.begin(), values.end(), lines.begin(), to_text);
  return lines;
}

Lines reasons(const Harness& source) { return texts(source.column(kReasonColumn, kRejectedPort)); }

// Every row of every port, with the types of its columns.
Lines transcript(const Harness& source) {
  Lines lines;
  for (const std::string_view port : {kOutPort, kLatePort, kRejectedPort}) {
    for (const Batch& batch : source.batches(port)) {
      std::string types(port);
      for (const Field& field : batch.schema().fields()) types += type_name(field.type);
      for (const std::string& row : rows_as_text(batch)) lines.push_back(types + row);
    }
  }
  lines.push_back(format_timestamp(source.output_watermark()));
  return lines;
}

class FileRead : public testing::Test {
 protected:
  std::string put(std::string_view name, std::string_view content) const { return folder_.write(name, content); }
  std::string path(std::string_view name) const { return folder_.path(name); }

  Harness open(std::string_view content, Settings with = {}, std::string_view name = "a.txt") const {
    with.try_emplace("path", put(name, content));
    return start("file.read", std::move(with));
  }
  Harness read(std::string_view content, Settings with = {}, std::string_view name = "a.txt") const {
    Harness source = open(content, std::move(with), name);
    source.drain();
    EXPECT_TRUE(source.ended());
    return source;
  }
  // The type and the values of a column with these fields.
  std::string column_of(const Lines& fields, Settings with = {}, char separator = '\t') const {
    std::string content = fmt::format("timestamp{}v\n", separator);
    for (const std::string& field : fields) content += fmt::format("2024-03-01{}{}\n", separator, field);
    const Harness source = read(content, std::move(with));
    std::string seen(type_name(source.batches().back().find("v")->type()));
    for (const std::string& value : texts(source.column("v"))) seen += "|" + value;
    return seen + repeated(" rejected", reasons(source).size());
  }

 private:
  TempFolder folder_;
};

struct Spelling {
  std::string text;
  Settings with;
};

TEST_F(FileRead, RejectsAStrayTimeButFollowsARealJump) {
  struct Case {
    const char* what;
    std::vector<int> days;  // A row each, a second after the one before.
    Lines stray_lines;
    std::size_t late = 0;
  };
  const std::vector<Case> cases = {{"one row", {0, 0, 900, 0, 0}, {"4"}},
                                   {"the last but one", {0, 900, 0}, {"3"}},
                                   {"the first", {900, 0, 0, 0}, {"2"}},
                                   {"three in a row", {0, 900, 5000, 900, 0, 0, 0, 0, 0, 0}, {"3", "4", "5"}},
                                   {"among daily rows", {1, 2, 368, 4, 5, 6, 7, 8, 9, 10, 11}, {"4"}},
                                   {"switched off for a year", {0, 0, 365, 365, 365}, {}},
                                   {"and on for one row", {0, 0, 365}, {}},
                                   {"a first row before the clock was set", {-19'000, 0, 0, 0}, {}},
                                   {"a later row before it was", {0, -19'000, 0, 0}, {}, 1},
                                   {"yearly, sensor by sensor", {0, 365, 730, 1095, 0, 365, 730}, {}, 3},
                                   {"yearly, the newest first", {1095, 730, 365, 0}, {}, 3}};
  for (const Case& known : cases) {
    SCOPED_TRACE(known.what);
    std::string content = "timestamp,v\n";
    Timestamp time(1'700'000'000s);
    for (const int day : known.days) content += format_timestamp((time += 1s) + day * 24h) + ",1\n";
    const Harness source = read(content);
    EXPECT_EQ(texts(source.column("line", kRejectedPort)), known.stray_lines);
    EXPECT_EQ(source.rows(kLatePort).size(), known.late);
    EXPECT_EQ(source.rows().size(), known.days.size() - known.late - known.stray_lines.size());

    Harness row_by_row = open(content, {{"speed", "1"}});
    while (row_by_row.poll()) row_by_row.restart();
    EXPECT_EQ(transcript(row_by_row), transcript(source));
  }
}

TEST_F(FileRead, AStrayTimeInOneOfSeveralFilesMakesNoRowLate) {
  put("a.csv", "timestamp\n2024-03-01 12:00\n2042-03-01 12:02\n2024-03-01 12:04\n");
  put("b.csv", "timestamp\n2024-03-01 12:01\n2024-03-01 12:03\n2024-03-01 12:05\n");
  Harness source = start("file.read", {{"path", path("*.csv")}});
  source.drain();
  EXPECT_THAT(source.rows(), SizeIs(5));
  EXPECT_THAT(reasons(source), ElementsAre(AllOf(HasSubstr("a.csv:3: its time, 2042"), HasSubstr("max_jump"))));
}

TEST_F(FileRead, EveryWayToSaveATableGivesTheSameRows) {
  const Names names = {"timestamp", "id", "temp"};
  const std::vector<Spelling> files = {
      {"timestamp,id,temp\n2024-03-13T12:00:00Z,a,1.5\n2024-03-13T12:01:00Z,b,\n"},
      {"\xEF\xBB\xBFTimeStamp , id, temp\r\n2024-03-13 12:00, a, 1.5\r\n\r\n,,\r\n2024-03-13 12:01, b, NA"},
      {"timestamp,id,temp,\r2024-03-13 12:00,a,1.5,\r2024-03-13 12:01,b,,\r"},
      {"sep=;\n\"timestamp\";\"id\";\"temp\"\n\"13.03.2024 12:00\";\"a\";\"1,5\"\n\"13.03.2024 12:01\";\"b\";\"\"\n"},
      {"Report;;\nTimestamp;2024-01-01\n;;\ntimestamp;id;temp\n13/03/2024 12:00;a;1,5\n13/03/2024 12:01;b;\n"},
      {"# made by a logger\n# timestamp\tid\ttemp\n1710331200\ta\t1.5\n1710331260\tb\t\n"},
      {"timestamp id temp\n1710331200000\ta\t1.5\n1710331260000\tb\t\n"},
      {"timestamp    id   temp\n 1710331200   a    1.5\n 1710331260   b      -\n"},
      {"timestamp|id|temp\n3/13/2024 12:00 PM|a|1.5\n3/13/2024 12:01 PM|b|null\n"},
      {"2024-03-13 12:00 a 1.5\n2024-03-13 12:01 b \n",
       {{"names", Names{"day", "clock", "id", "temp"}}, {"time", Names{"day", "clock"}}}},
      {"Export\n1710331200,a,1.5\n1710331260,b,\n", {{"names", names}}},
      {"when,who,what\n1710331200,a,1.5\n1710331260,b,\n", {{"names", names}}},
      {"x~y~z\nt~id~temp\n1710331200~a~1.5\n1710331260~b~\n", {{"skip", "1"}, {"separator", "~"}, {"time", "T"}}},
      {R"([{"timestamp":1710331200,"id":"a","temp":1.5},{"timestamp":1710331260,"id":"b"}])"},
      {"\xEF\xBB\xBF[\r\n {\r\n  \"timestamp\": 1710331200,\r\n  \"id\": \"a\", \"temp\": 1.5\r\n },\r\n"
       " {\"timestamp\": 1710331260, \"id\": \"b\", \"temp\": null}\r\n]\r\n"},
      {"{\"Timestamp\":1710331200,\"id\":\"a\",\"temp\":1.5}\r\n\n { \"id\":\"b\", \"Timestamp\":\"2024-03-13 12:01\" "
       "}"}};
  for (const auto& [content, with] : files) {
    const Harness source = read(content, with);
    EXPECT_THAT(source.rows(), ElementsAre("timestamp=2024-03-13T12:00:00Z id=a temp=1.5",
                                           "timestamp=2024-03-13T12:01:00Z id=b temp=null"))
        << content;
    EXPECT_THAT(reasons(source), IsEmpty()) << content;
  }
}

TEST_F(FileRead, NamesEveryColumnOnce) {
  EXPECT_THAT(read("t,x,,x,timestamp\n2024-03-01,1,2,3,4\n", {{"time", "t"}}).rows(),
              ElementsAre("timestamp=2024-03-01T00:00:00Z x=1 column3=2 x_2=3 timestamp_2=4"));
  EXPECT_THAT(read("7,a,\n8,b,\n", {{"step", "5s"}}).rows(),
              ElementsAre("timestamp=1970-01-01T00:00:00Z column1=7 column2=a",
                          "timestamp=1970-01-01T00:00:05Z column1=8 column2=b"));
  EXPECT_THAT(read("a,b\nc,d\n", {{"step", "1s"}, {"header", "false"}}).rows(), SizeIs(2));
  EXPECT_THAT(read("timestamp\n2024-03-01 12:00\n2024-03-01 13:00\n").rows(), SizeIs(2));
  EXPECT_THAT(read("").rows(), IsEmpty());
  EXPECT_THAT(read("timestamp,v\n").rows(), IsEmpty());
}

TEST_F(FileRead, ReadsTimesAsTheyAreSpelled) {
  const std::vector<Spelling> spellings = {
      {"2024-03-01T13:30:00+01:00", {{"zone", "Asia/Tokyo"}}},
      {"2024-03-01 13:30", {{"zone", "Europe/Zurich"}}},
      {"2024-03-01 07:30", {{"zone", "-05:00"}}},
      {"1709296200", {{"zone", "Asia/Tokyo"}}},
      {"1709296200.0"},
      {"1709296200000000"},
      {"1709296200000000999"},
      {"20240301123000"},
      {"01.03.24 12:30"},
      {"1 March 2024 12:30"},
      {"Mar 1, 2024, 12:30 PM"},
      {"Fri, 01 Mar 2024 12:30:00 GMT"},
      {"01/03/2024 12:30", {{"time_format", "dmy"}}},
      {"3/1/24 12:30", {{"time_format", "mdy"}}},
      {"24-03-01 12:30", {{"time_format", "ymd"}}},
      {"45352.5208333333", {{"time_format", "excel"}}},
      {"13h30 +0100 on 2024/061", {{"time_format", "%Hh%M %z on %Y/%j"}, {"zone", "Asia/Tokyo"}}}};
  for (const auto& [text, with] : spellings) {
    EXPECT_THAT(texts(read("timestamp\tv\n" + text + "\t1\n", with).column("timestamp")),
                ElementsAre("2024-03-01T12:30:00Z"))
        << text;
  }
  EXPECT_THAT(read("timestamp\n1500\n", {{"time_format", "unix_ms"}}).rows(),
              ElementsAre("timestamp=1970-01-01T00:00:01.500Z"));
}

TEST_F(FileRead, FollowsTheClockWhenItChanges) {
  const Harness source = read(
      "timestamp,v\n2024-03-31 02:30,0\n2024-10-27 02:10,1\n2024-10-27 02:50,2\n2024-10-27 02:10,3\n2024-10-27 "
      "02:30,4\n",
      {{"zone", "Europe/Zurich"}});
  EXPECT_THAT(texts(source.column("timestamp")), ElementsAre("2024-10-27T00:10:00Z", "2024-10-27T00:50:00Z",
                                                             "2024-10-27T01:10:00Z", "2024-10-27T01:30:00Z"));
  EXPECT_THAT(reasons(source), ElementsAre(HasSubstr("skip")));
}

TEST_F(FileRead, AGuessedTypeChangesNoValue) {
  EXPECT_EQ(column_of({"1", "-2", "+3", "", "N/A"}), "int|1|-2|3||");
  EXPECT_EQ(column_of({"1", "2.5", "1e3", "\u22124", "inf"}), "double|1|2.5|1000|-4|inf");
  EXPECT_EQ(column_of({"12", "007"}), "text|12|007");
  EXPECT_EQ(column_of({"+41441234567", "+41441234568"}), "text|+41441234567|+41441234568");
  EXPECT_EQ(column_of({"9007199254740993", "1"}), "int|9007199254740993|1");
  EXPECT_EQ(column_of({"9007199254740993", "1.50"}), "text|9007199254740993|1.50");
  EXPECT_EQ(column_of({"1", "2", "99999999999999999999"}), "text|1|2|99999999999999999999");
  EXPECT_EQ(column_of({"1", "2", "10A"}), "text|1|2|10A");
  EXPECT_EQ(column_of({"1.5", "2", "ERR"}), "double|1.5|2 rejected");
  EXPECT_EQ(column_of({"CH", "NA", "5\" pipe", "\" a \""}), "text|CH|NA|5\" pipe| a ");
  EXPECT_EQ(column_of({"TRUE", "false", ""}), "bool|true|false|");
  EXPECT_EQ(column_of({"1,234.5", "2,000"}), "double|1234.5|2000");
  EXPECT_EQ(column_of({"1.234,5", "2.000", "3\u00A0000,5"}, {}, ';'), "double|1234.5|2000|3000.5");
  EXPECT_EQ(column_of({"1.234"}), "double|1.234");
  EXPECT_EQ(column_of({"1\u00A0157", "2'000"}), "int|1157|2000");
  EXPECT_EQ(column_of({"192.168.100.200"}), "text|192.168.100.200");
}

TEST_F(FileRead, OtherColumnsSettleADecimalMarkOnlyWhereItIsSafe) {
  EXPECT_THAT(texts(read("timestamp;a;v\n2024-03-01;0,5;1.234\n").column("v")), ElementsAre("1234"));
  EXPECT_THAT(texts(read("timestamp\ta\tv\n2024-03-01\t0,5\t1,234\n").column("v")), ElementsAre("1.234"));
  EXPECT_THAT(error_of([&] { open("timestamp\ta\tv\n2024-03-01\t1,2\t1.234\n"); }), HasSubstr("`decimal`"));
  EXPECT_THAT(error_of([&] { open("timestamp;a;v\n2024-03-01;0.5;1,234\n"); }), HasSubstr("`decimal`"));
}

TEST_F(FileRead, WarnsOfATitleAndOfNumbersThatStayText) {
  EXPECT_THAT(read("Meter\ntimestamp,use,unit\n2024-03-01,0.6 kWh,kWh\n").warnings(),
              ElementsAre(AllOf(HasSubstr("a.txt:3:"), HasSubstr("\"0.6 kWh\"")), HasSubstr("1 line above")));
}

TEST_F(FileRead, DoublesAreCorrectlyRounded) {
  std::mt19937_64 random(1);
  std::string content = "timestamp,v\n";
  std::vector<Value> expected;
  for (int i = 0; i < 5000; ++i) {
    const std::string digits = std::to_string(random() | (1ULL << 63U));
    const std::string text = fmt::format("{}{}.{}", i % 2 == 0 ? "" : "-", digits.substr(0, 1 + (random() % 9)),
                                         digits.substr(9, 1 + (random() % 9)));
    content += "2024-03-01," + text + "\n";
    expected.emplace_back(std::stod(text));
  }
  EXPECT_EQ(read(content).column("v"), expected);
}

TEST_F(FileRead, OptionsOverrideTheGuess) {
  const auto as = [](const char* type) { return Settings{{"columns", NamedTexts{{"v", type}}}}; };
  EXPECT_EQ(column_of({"1.50", "NA"}, as("text")), "text|1.50|NA");
  EXPECT_EQ(column_of({"007", "5.0", "5.5"}, as("int")), "int|7|5 rejected");
  EXPECT_EQ(column_of({"1", "0", "2"}, as("bool")), "bool|true|false rejected");
  EXPECT_EQ(column_of({"2024-03-01"}, as("timestamp")), "timestamp|2024-03-01T00:00:00Z");
  EXPECT_EQ(column_of({"[1, 2.5]", "[]", "[1,]"}, as("vector")), "vector|[1,2.5]|[] rejected");
  EXPECT_EQ(column_of({"1,234"}, {{"decimal", "comma"}}), "double|1.234");
  EXPECT_EQ(column_of({"1,234"}, {{"decimal", "point"}}), "int|1234");
  EXPECT_EQ(column_of({"'=1"}, {{"escape_formulas", "false"}}), "text|'=1");
}

TEST_F(FileRead, AfterTheSampleAColumnWidensOrTheRowIsRejected) {
  const Harness source = read("timestamp,v\n" + repeated("2024-03-01T00:00:00Z,1\n", kPastSample) +
                              "2024-03-02,007\n2024-03-02,2\n2024-03-02,2.5\n2024-03-02,9007199254740993\n"
                              "2024-03-02,\"1,234\"\n2024-03-02,3\n");
  const std::vector<Value> values = source.column("v");
  ASSERT_EQ(values.size(), kPastSample + 3);
  EXPECT_THAT(std::span(values).last(3), ElementsAre(Value(std::int64_t{2}), Value(2.5), Value(3.0)));
  EXPECT_THAT(reasons(source), ElementsAre(AllOf(HasSubstr(":60002: \"007\""), HasSubstr("columns: {v: text}")),
                                           HasSubstr("9007199254740993"), HasSubstr("`decimal`")));
}

TEST_F(FileRead, LooksFurtherForAColumnThatStartsLate) {
  const Harness source = read("timestamp,v\n" + repeated("2024-03-01T00:00:00Z,\n", kPastSample) + "2024-03-02,5\n");
  EXPECT_EQ(source.column("v").back(), Value(std::int64_t{5}));
}

TEST_F(FileRead, FlattensJsonAndTakesNewKeys) {
  const Harness nested = read(
      R"({"at":{"t":1700000000},"gps":{"lat":1.5},"v":[1, 2],"tags":["a"],"n":"42","big":123456789012345678901,"s":"\u00fc"})",
      {{"time", "at.t"}});
  EXPECT_THAT(nested.rows(), ElementsAre(R"(timestamp=2023-11-14T22:13:20Z gps.lat=1.5 v=[1,2] tags=["a"] n=42 )"
                                         "big=123456789012345678901 s=ü"));
  EXPECT_EQ(nested.batches().front().find("n")->type(), Type::kText);

  const Harness python = read("{\"v\":NaN}\n{\"v\":Infinity}\n{\"v\":1}", {{"step", "1s"}});
  EXPECT_THAT(texts(python.column("v")), ElementsAre("", "inf", "1"));

  const std::string row = "{\"timestamp\":1700000000";
  const Harness growing =
      read(repeated(row + "}\n", kPastSample) + row + ",\"new\":1}\n" + row + ",\"new\":2,\"new\":3}\n");
  EXPECT_EQ(growing.column("new").back(), Value(std::int64_t{1}));
  EXPECT_THAT(reasons(growing), ElementsAre(HasSubstr("twice")));
}

TEST_F(FileRead, ChecksTheEncodingOfEachRowHoweverTheReadsCutTheFile) {
  for (const std::string word : {"plain", "\u20AC\u20AC\u20AC\u20AC\u20AC\u20AC\u20AC\u20AC"}) {
    const std::string rows = repeated("2024-03-01," + word + "\n", kPastSample);
    const Harness table = read(fmt::format("timestamp,s\n{0}2024-03-01,\xE9\n{0}", rows));
    EXPECT_THAT(table.column("s"), SizeIs(2 * kPastSample));
    EXPECT_THAT(reasons(table), ElementsAre(HasSubstr(fmt::format(":{}: the row is not UTF-8", kPastSample + 2))));
  }
}

TEST_F(FileRead, ABadRowIsRejectedWithItsLineAndTakesNoOtherAlong) {
  const Harness table = read(
      "timestamp,s\n2024-03-01,\"two\nlines\"\n2024-03-01\n2024-03-01,a,b\nsoon,c\n2024-03-01,\"open\n"
      "2024-03-01,\xE9\n2024-03-01," +
      std::string(3 * kMiB, 'x') + "\n2024-03-01,last\n");
  EXPECT_THAT(texts(table.column("s")), ElementsAre("two\nlines", "last"));
  EXPECT_THAT(reasons(table),
              ElementsAre(HasSubstr(":4: the row has 1 field instead of 2"), HasSubstr(":5: the row has 3"),
                          HasSubstr(":6: \"soon\""), HasSubstr(":7: a quote"), HasSubstr(":8: the row is not UTF-8"),
                          HasSubstr(":9: the line is longer")));
  EXPECT_EQ(to_text(table.column("text", kRejectedPort)[1]), "2024-03-01,a,b");

  const std::string good = "{\"timestamp\":1700000000}";
  const Harness objects =
      read(good + "\n{\"timestamp\":17\n[1]\n{}\n" + good + good + "\n{\"timestamp\":1700000000,\"a\":nil}\n" +
           repeated("{\"a\":", 40) + "1" + repeated("}", 40) + "\n" + good);
  EXPECT_THAT(objects.rows(), SizeIs(2));
  EXPECT_THAT(texts(objects.column("line", kRejectedPort)), ElementsAre("2", "3", "4", "5", "6", "7"));
}

TEST_F(FileRead, TakesTheElementsOfAJsonArray) {
  const auto element = [](const std::string& value) { return "{\"timestamp\":1700000000,\n\"s\":" + value + "}"; };
  const Lines elements = {element(R"("}],\"\\")"), "7", element('"' + std::string(3 * kMiB, ',') + '"'),
                          element("\"open\n"), element("\"last\"")};
  std::string content = "[";
  for (const std::string& one : elements) content += one + ",\n";
  const Harness source = read(content + "{\"timestamp\":");
  EXPECT_THAT(texts(source.column("s")), ElementsAre(R"(}],"\)", "last"));
  EXPECT_THAT(texts(source.column("line", kRejectedPort)), ElementsAre("3", "4", "6", "11"));

  const std::string row = R"({"timestamp":1700000000,"v":[1,2]})";
  EXPECT_THAT(read("[" + repeated(row + ",", kPastSample) + row + "]").column("v"), SizeIs(kPastSample + 1));
}

TEST_F(FileRead, WarnsOfAFileWithoutRows) {
  for (const char* content : {"", "timestamp,v\n", "[]\n"}) {
    EXPECT_THAT(read(content).warnings(), ElementsAre(HasSubstr("a.txt: there are no rows"))) << content;
  }
}

TEST_F(FileRead, SaysWhatToSet) {
  struct Case {
    std::string content;
    Settings with;
    Lines message;
  };
  const std::vector<Case> cases = {
      {"timestamp,v\n01/02/2024,1\n", {}, {"a.txt:2:", "01/02/2024", "`time_format`"}},
      {"timestamp,v\n01/02/2024,1\n13/02/24,1\n", {{"zone", "Mars"}}, {"zone", "Mars"}},
      {"timestamp,v\n5,1\n", {}, {"a.txt:2:", "\"5\"", "unix_s"}},
      {"timestamp;v\n2024-03-01;5\n2024-03-01;1.234\n", {}, {"a.txt:3:", "1.234", "`decimal`"}},
      {"timestamp,v\n2024-03-01,\"1,234\"\n", {}, {"a.txt:2:", "1,234", "`decimal`"}},
      {"id,Data\n1,2024-03-01\n", {}, {"no column \"timestamp\"", "`time`", "\"Data\""}},
      {"a,b\n1,2\n", {}, {"`time`", "`step`"}},
      {"1700000000,2\n", {}, {"\"column1\"", "`names`"}},
      {"{\"ts\":1700000000}", {}, {"`time`", "\"ts\""}},
      {"timestamp,temp\n2024-03-01,1\n", {{"columns", NamedTexts{{"tmp", "int"}}}}, {"no column \"tmp\"", "\"temp\"?"}},
      {"timestamp,v\n", {{"columns", NamedTexts{{"v", "float"}}}}, {"no type \"float\"", "double"}},
      {"1700000000,2\n", {{"names", Names{"timestamp", "a", "b"}}}, {"2 fields instead of 3"}},
      {"{\n\"rows\": [{\"timestamp\":1700000000}]\n}", {}, {"JSON Lines", "jq"}},
      {std::string("\xFF\xFEt\0i\0", 6), {}, {"UTF-8"}},
      {"timestamp" + repeated(",c", kMaxColumns), {}, {"more than 4096 columns"}},
      {"", {{"path", path("none*.csv")}}, {"no file", "none*.csv"}}};
  for (const Case& wrong : cases) {
    const std::string error = error_of<UsageError>([&] { open(wrong.content, wrong.with); });
    for (const std::string& part : wrong.message) EXPECT_THAT(error, HasSubstr(part));
  }
}

TEST_F(FileRead, DescribesAFileThatIsHere) {
  Registry registry;
  add_io_operators(registry);
  const auto source = registry.create("file.read", {{"path", path("a.csv")}});
  EXPECT_EQ(source->describe({}), std::nullopt);
  put("a.csv", "id,timestamp,v\n");
  EXPECT_EQ(source->describe({}), std::nullopt);
  put("a.csv", "id,timestamp,v\na,2024-03-01,1.5\n");
  EXPECT_EQ(source->describe({}), Schema({{"id", Type::kText}, {"timestamp", Type::kTimestamp}, {"v", Type::kDouble}}));
}

TEST_F(FileRead, DecidesRowByRowWhatIsLate) {
  const Harness source =
      read("timestamp,i\n10,0\n8,1\n7,2\n20,3\n17,4\n18,5\n", {{"time_format", "unix_s"}, {"max_delay", "2s"}});
  EXPECT_THAT(texts(source.column("i")), ElementsAre("0", "1", "3", "5"));
  EXPECT_THAT(texts(source.column("i", kLatePort)), ElementsAre("2", "4"));
  EXPECT_THAT(source.warnings(), ElementsAre(HasSubstr("`max_delay: 3s`")));
}

TEST_F(FileRead, PlaysAtItsSpeed) {
  Harness source = open("timestamp\n100\n100\n110\n", {{"time_format", "unix_s"}, {"speed", "2"}, {"max_delay", "1s"}});
  const Instant began = source.now();
  source.poll();
  EXPECT_THAT(source.rows(), SizeIs(2));
  EXPECT_EQ(source.output_watermark(), Timestamp(99s));
  source.poll();
  EXPECT_THAT(source.rows(), SizeIs(3));
  EXPECT_EQ(round<std::chrono::milliseconds>(source.now() - began), 5s);
}

TEST_F(FileRead, MergesTheFilesOfAGlobByTime) {
  put("m1.csv", "timestamp,a\n1,10\n4,40\n");
  put("m2.csv", "b;a;Timestamp\nx;20;2\ny;30;3\n");
  put("m3.csv", "");
  const Harness source = read("", {{"path", path("m*.csv")}, {"time_format", "unix_s"}, {"file_column", "from"}});
  EXPECT_THAT(texts(source.column("a")), ElementsAre("10", "20", "30", "40"));
  EXPECT_THAT(texts(source.column("b")), ElementsAre("", "x", "y", ""));
  EXPECT_THAT(texts(source.column("from")), ElementsAre("m1.csv", "m2.csv", "m2.csv", "m1.csv"));
}

TEST_F(FileRead, ReadsWhatFileWriteWrote) {
  const Lines notes = {"=1+1", "'=1", "'tis", " padded ", "a,b;c\td", "\"q\"", "two\r\nlines", "-", "ü"};
  BatchBuilder builder(Schema({{"timestamp", Type::kTimestamp}, {"@note", Type::kText}, {"x", Type::kDouble}}));
  for (const std::string& note : notes) builder.add({Timestamp(1us), note, -1e-7 / static_cast<double>(note.size())});
  const Batch rows = builder.finish();
  for (const char* name : {"w.csv", "w.tsv", "w.jsonl"}) {
    start("file.write", {{"path", path(name)}}).feed(rows);
    EXPECT_EQ(read("", {{"path", path(name)}}).rows(), rows_as_text(rows)) << name;
  }
}

TEST_F(FileRead, RefusesAFileThatHasChanged) {
  const std::string content = "timestamp,v\n" + repeated("2024-03-01,1\n", 3 * kBatchRows);
  Harness source = open(content);
  source.poll();
  const auto checkpoint = source.checkpoint();
  const Bytes reading = source.poll().value();
  const auto resume = [&] {
    source.restore(checkpoint);
    source.replay(reading);
    source.drain();
  };
  for (const std::size_t row : {std::size_t{1}, kBatchRows + 5, 3 * kBatchRows - 1}) {
    put("a.txt", std::string(content).replace(content.find(",1", 13 * row), 2, ",2"));
    EXPECT_THAT(error_of(resume), HasSubstr("a.txt: it has changed")) << row;
  }
  put("a.txt", content.substr(0, 100));
  EXPECT_THAT(error_of(resume), HasSubstr("has changed"));
  put("a.txt", content + "2024-03-02,1\n");
  EXPECT_EQ(error_of(resume), "no error");
  EXPECT_THAT(source.warnings(), Contains(HasSubstr("added")));
  std::filesystem::remove(path("a.txt"));
  EXPECT_THAT(error_of(resume), HasSubstr("No such file"));
}

std::string damaged(std::string content, std::mt19937& random) {
  const Lines junk = {
      "\"", ",", ";", "\n", "\r", " ", "\t", "{", "}", "[", "\\", "9e99", "-", "\xFF", std::string(1, '\0')};
  for (auto edits = random() % 8; edits > 0; --edits) {
    content.replace(random() % (content.size() + 1), random() % 4, junk[random() % junk.size()]);
  }
  return content;
}

TEST_F(FileRead, NeitherCutsNorRestoresNorReplaysChangeADamagedFilesRows) {
  const Lines rows = {"17000000{:02},\"a,\n{}\",{}.5\n", "01.03.2024 12:00:{:02};00{};{},5\r\n",
                      "17000000{:02}  {} {}\n", "{{\"timestamp\":17000000{:02},\"o\":{{\"v\":[{}]}},\"n\":{}}}\n",
                      "{{\"timestamp\":17000000{:02},\n\"v\":[{}],\"s\":\"{}]\"}},"};
  const Lines headers = {"timestamp,s,v\n", "Title\ntimestamp;s;v\n", "timestamp s v\n", "", "["};
  int readable = 0;
  for (unsigned seed = 0; seed < 400; ++seed) {
    SCOPED_TRACE(seed);
    std::mt19937 random(seed);
    std::string content = headers[seed % rows.size()];
    for (unsigned i = 0; i < 20; ++i)
      content += fmt::format(fmt::runtime(rows[seed % rows.size()]), i + (random() % 4), i, random() % 100);
    content = damaged(content, random);
    if (error_of<UsageError>([&] { open(content); }) != "no error") continue;
    ++readable;

    const Lines at_once = transcript(read(content, {{"max_delay", "1s"}}));
    const Settings paced = {{"max_delay", "1s"}, {"speed", "1"}};
    Harness restarted = open(content, paced);
    Harness replayed = open(content, paced);
    while (const auto reading = restarted.poll()) {
      restarted.restart();
      replayed.replay(*reading);
    }
    ASSERT_EQ(transcript(restarted), at_once);
    ASSERT_EQ(transcript(replayed), at_once);
  }
  EXPECT_GT(readable, 300);
}

TEST(FileReadOnPublicData, TakesEveryRow) {
  struct Case {
    std::string path;
    Settings with;
    std::size_t rows;
    std::string column;
    Type type;
    std::size_t missing = 0;
  };
  const Names lab = {"date", "time", "epoch", "mote", "temp", "humidity", "light", "voltage"};
  const std::vector<Case> cases = {
      {"motes/intel-lab/[0-9]*.txt",
       {{"names", lab}, {"time", Names{"date", "time"}}},
       101'208,
       "light",
       Type::kDouble,
       2021},
      {"motes/intel-lab/[0-9]*.txt", {{"time", Names{"column1", "column2"}}}, 101'208, "column8", Type::kDouble},
      {"motes/intel-lab/mote_locs.txt", {{"step", "1s"}}, 54, "x_location", Type::kDouble},
      {"motes/labelled-wsn/*.txt", {{"step", "5s"}}, 18'760, "Mote-ID", Type::kInt},
      {"meters/swiss_15min_w44.csv", {{"step", "1s"}}, 537, "V672", Type::kDouble},
      {"meters/sgsc_halfhourly_2013-07.csv",
       {{"time", "reading_datetime"}, {"zone", "Australia/Sydney"}},
       14'820,
       "customer_id",
       Type::kInt},
      {"gps/go_track_trackspoints.csv", {{"time", "time"}}, 18'107, "latitude", Type::kDouble},
      {"gps/capmetro_2016-11-24.csv", {}, 24'490, "speed", Type::kDouble},
      {"activity/hospital_events.csv", {}, 150'291, "case_id", Type::kText},
      {"prices/fed_fx_daily.csv", {{"time", "Data"}}, 12'240, "Austria", Type::kText, 12'240},
      {"servers/realKnownCause/nyc_taxi.csv", {}, 10'320, "value", Type::kInt},
      {"proximity/Contacts_Hospital.csv", {{"time", "column1"}}, 32'424, "column4", Type::kText}};
  const auto root = shared_data("README.md");
  if (!root) GTEST_SKIP() << "../shared/data is absent";
  for (Case known : cases) {
    SCOPED_TRACE(known.path);
    known.with["path"] = std::filesystem::path(*root).replace_filename(known.path).string();
    known.with["max_delay"] = "9999d";
    Harness source = start("file.read", known.with);
    source.drain();
    const std::vector<Value> values = source.column(known.column);
    ASSERT_EQ(values.size(), known.rows);
    EXPECT_EQ(std::count_if(values.begin(), values.end(), is_missing), known.missing);
    EXPECT_EQ(source.batches().back().find(known.column)->type(), known.type);
  }
}

}  // namespace
}  // namespace bennu::test
