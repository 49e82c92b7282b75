#include "processes/planner/mote_runtime.hpp"

#include <array>
#include <ranges>

// The C that every image draws on.
namespace bennu::planner {
namespace {

constexpr std::string_view kPreamble = R"c(
/* The platform provides these three. */

/* Measures. Returns 1 with a value, 0 if there is none this time, and -1 if this mote has no such sensor. */
int bennu_sample(const char *measure, double *value);
/* Sends one UDP datagram to that port of the base. */
void bennu_send(unsigned port, const char *text, unsigned length);
/* Sends to another mote, which passes the bytes to bennu_receive. */
void bennu_send_to(long mote, const void *bytes, unsigned length);

/* The platform calls these, one at a time. */

/* First, with this mote's number. */
void bennu_start(long id);
/* With the seconds since 1970. Returns for how many seconds the mote may sleep. */
unsigned long bennu_tick(unsigned long now);
/* Returns 0 if the bytes are not for this image. */
int bennu_receive(const void *bytes, unsigned length);
/* Sends all that it holds back, before the image is replaced. */
void bennu_flush(void);

typedef struct {
  union {
    long whole;
    double real;
  } as;
  char ok; /* 0 if it is missing. */
} Value;

typedef struct {
  unsigned port;
  unsigned long time;
  Value row[COLUMNS];
} Message;

/* Rows of one time that wait to be combined. */
typedef struct {
  unsigned long time;
  int rows;
} Held;

typedef struct {
  long window, warm_up, season;
  double alpha, beta, gamma, sigmas;
  char upwards, downwards, learns_bursts;
} Rule;

typedef struct {
  long started, compared, far_in_a_row, phase;
  double level, trend, spread;
} Forecast;
)c";

struct Function {
  std::string_view name;
  std::string_view code;
};

// Each calls only those before it. A row's types are a letter for each column: i, d or b.
constexpr auto kFunctions = std::to_array<Function>({
    {"whole", R"c(
static Value whole(long number) {
  Value value;
  value.as.real = 0;
  value.as.whole = number;
  value.ok = 1;
  return value;
}
)c"},
    {"real", R"c(
static Value real(double number) {
  Value value;
  value.as.whole = 0;
  value.as.real = number;
  value.ok = (char)(number == number);
  return value;
}
)c"},
    {"missing", R"c(
static Value missing(void) {
  Value value = whole(0);
  value.ok = 0;
  return value;
}
)c"},
    {"widened", R"c(
static Value widened(Value a) { return a.ok ? real((double)a.as.whole) : a; }
)c"},
    {"narrowed", R"c(
static Value narrowed(Value a) {
  return a.ok && a.as.real > -2147483648.0 && a.as.real < 2147483648.0 ? whole((long)a.as.real) : missing();
}
)c"},
    {"flag", R"c(
static Value flag(Value a) { return a.ok ? whole(a.as.real != 0) : a; }
)c"},
    {"is_true", R"c(
static int is_true(Value a) { return a.ok && a.as.whole; }
)c"},
    {"opposite", R"c(
static Value opposite(Value a) { return a.ok ? whole(!a.as.whole) : a; }
)c"},
    {"both", R"c(
static Value both(Value a, Value b) { return is_true(a) || (b.ok && !b.as.whole) ? b : a; }
)c"},
    {"either", R"c(
static Value either(Value a, Value b) { return is_true(b) || (a.ok && !a.as.whole) ? b : a; }
)c"},
    {"otherwise", R"c(
static Value otherwise(Value a, Value b) { return a.ok ? a : b; }
)c"},
    {"order", R"c(
/* 1 if a is less, 2 if they are equal, and 4 if it is more. */
static int order(char type, Value a, Value b) {
  if (type == 'd') return a.as.real < b.as.real ? 1 : a.as.real > b.as.real ? 4 : 2;
  return a.as.whole < b.as.whole ? 1 : a.as.whole > b.as.whole ? 4 : 2;
}
)c"},
    {"compare", R"c(
static Value compare(char type, Value a, Value b, int wanted) {
  return a.ok && b.ok ? whole((order(type, a, b) & wanted) != 0) : missing();
}
)c"},
    {"calculate", R"c(
static Value calculate(Value a, char sign, Value b) {
  if (!a.ok || !b.ok || (sign == '/' && b.as.real == 0)) return missing();
  if (sign == '+') return real(a.as.real + b.as.real);
  if (sign == '-') return real(a.as.real - b.as.real);
  return real(sign == '*' ? a.as.real * b.as.real : a.as.real / b.as.real);
}
)c"},
    {"modulo", R"c(
static Value modulo(Value a, Value b) {
  return !a.ok ? a : whole(a.as.whole < 0 ? -(-a.as.whole % b.as.whole) : a.as.whole % b.as.whole);
}
)c"},
    {"magnitude", R"c(
static Value magnitude(Value a) { return a.ok && a.as.real < 0 ? real(-a.as.real) : a; }
)c"},
    // The steps of Forecast::take in operators/mining/bursts.cpp.
    {"is_burst", R"c(
static int is_burst(Forecast *f, const Rule *rule, double *shape, Value reading, Value *forecast, Value *degree) {
  double value = reading.as.real, none = 0, *seasonal = &none, expected, miss, square, limit, lesson;
  long part;
  int is_far;
  if (!reading.ok || value > 1e17 || value < -1e17) return 0;
  if (f->started == 0 || f->started < rule->season) {
    if (rule->season) shape[f->started] = value;
    f->level += (value - f->level) / (double)++f->started;
    for (part = 0; f->started == rule->season && part < rule->season; ++part) shape[part] -= f->level;
    return 0;
  }
  if (rule->season) {
    seasonal = &shape[f->phase];
    f->phase = (f->phase + 1) % rule->season;
  }
  expected = f->level + f->trend + *seasonal;
  miss = value - expected;
  square = miss * miss;
  limit = rule->sigmas * rule->sigmas * f->spread;
  is_far = f->compared >= rule->warm_up && square > limit;
  f->far_in_a_row = is_far ? f->far_in_a_row + (f->far_in_a_row < rule->window) : 0;
  if (!is_far || rule->learns_bursts || f->far_in_a_row == rule->window) {
    f->compared += f->compared < rule->window;
    f->spread += (square - f->spread) / (double)f->compared;
    lesson = f->far_in_a_row == 1 ? 0 : miss;
    f->level += f->trend + rule->alpha * lesson;
    f->trend += rule->alpha * rule->beta * lesson;
    *seasonal += rule->gamma * (1 - rule->alpha) * lesson;
  }
  if (!is_far || !(miss > 0 ? rule->upwards : rule->downwards)) return 0;
  *forecast = real(expected);
  *degree = real(square / (square + limit));
  return 1;
}
)c"},
    {"put", R"c(
static char line[TEXT];
static unsigned line_length;

static void put(char letter) {
  if (line_length < TEXT) line[line_length++] = letter;
}

static void put_text(const char *text) {
  while (*text) put(*text++);
}

static void put_count(unsigned long number) {
  char digits[20];
  int count = 0;
  do digits[count++] = (char)('0' + number % 10);
  while (number /= 10);
  while (count) put(digits[--count]);
}

static void put_whole(long number) {
  if (number < 0) put('-');
  put_count(number < 0 ? 0 - (unsigned long)number : (unsigned long)number);
}

/* The lowest digit is first. Beyond 22, that one is dropped. */
typedef struct {
  char digits[23];
  int count, exponent;
} Decimal;

static void multiply(Decimal *number, int factor, int carry) {
  int place;
  for (place = 0; place < number->count; ++place) {
    carry += number->digits[place] * factor;
    number->digits[place] = (char)(carry % 10);
    carry /= 10;
  }
  if (carry) number->digits[number->count++] = (char)carry;
  if (number->count <= 22) return;
  for (place = 0; place < 22; ++place) number->digits[place] = number->digits[place + 1];
  --number->count;
  ++number->exponent;
}

/* With enough digits to be read back exactly. */
static void put_real(double value) {
  Decimal number;
  int twos = 0, last;
  if (value < 0) put('-');
  if (value < 0) value = -value;
  if (value == value / 2) {
    put_text(value == 0 ? "0" : "inf");
    return;
  }
  for (; value >= 1; value /= 2) ++twos;
  for (; value < 0.5; value *= 2) --twos;
  for (number.count = number.exponent = 0; value != 0; --twos) {
    value *= 2;
    multiply(&number, 2, value >= 1);
    if (value >= 1) value -= 1;
  }
  for (; twos > 0; --twos) multiply(&number, 2, 0);
  for (; twos < 0; ++twos, --number.exponent) multiply(&number, 5, 0);
  last = number.count - (sizeof value > 4 ? 18 : 10);
  if (last < 0) last = 0;
  while (number.count > last) put((char)('0' + number.digits[--number.count]));
  put('e');
  put_whole(number.exponent + last);
}

static void put_row(const char *types, unsigned long time, const Value *row) {
  line_length = 0;
  put_count(time);
  for (; *types; ++types, ++row) {
    put(';');
    if (row->ok && *types == 'd') put_real(row->as.real);
    if (row->ok && *types == 'i') put_whole(row->as.whole);
    if (row->ok && *types == 'b') put_text(row->as.whole ? "true" : "false");
  }
}
)c"},
    {"send_row", R"c(
static void send_row(unsigned port, const char *types, unsigned long time, const Value *row, const char *end) {
  put_row(types, time, row);
  put_text(end);
  put('\n');
  bennu_send(port, line, line_length);
}
)c"},
    {"copy_row", R"c(
static void copy_row(Value *to, const Value *from, int columns) {
  while (columns--) *to++ = *from++;
}
)c"},
    {"send_to_leader", R"c(
static void send_to_leader(long leader, unsigned port, unsigned long time, const Value *row, int columns) {
  static Message message;
  message.port = port;
  message.time = time;
  copy_row(message.row, row, columns);
  bennu_send_to(leader, &message, (unsigned)((char *)(message.row + columns) - (char *)&message));
}
)c"},
    {"merge", R"c(
/* A column's role is k for a key, + for a sum, < for a minimum, > for a maximum, or - for none. Returns 0, and changes
   nothing, if the keys differ or a sum would overflow. */
static int merge(Value *into, const Value *row, const char *types, const char *roles) {
  int column;
  for (column = 0; roles[column]; ++column) {
    Value a = into[column], b = row[column];
    if (roles[column] == 'k' && (a.ok != b.ok || (a.ok && order(types[column], a, b) != 2))) return 0;
    if (roles[column] != '+' || types[column] == 'd' || !a.ok || !b.ok) continue;
    if (b.as.whole > 0 ? a.as.whole > 2147483647L - b.as.whole : a.as.whole < -2147483647L - b.as.whole) return 0;
  }
  for (; *roles; ++roles, ++types, ++into, ++row) {
    if (!row->ok) continue;
    if (!into->ok || order(*types, *row, *into) == (*roles == '<' ? 1 : *roles == '>' ? 4 : 0)) {
      *into = *row;
    } else if (*roles == '+') {
      *into = *types == 'd' ? real(into->as.real + row->as.real) : whole(into->as.whole + row->as.whole);
    }
  }
  return 1;
}
)c"},
    {"send_regions", R"c(
/* For each set of neighbours, the row with the highest degree, and the numbers of all. */
static void send_regions(unsigned port, const char *types, const Held *held, const Value *cells, int columns,
                         int sensor, int degree, int (*are_neighbours)(long, long)) {
  signed char region[HELD];
  int first, row, other, grew;
  for (row = 0; row < held->rows; ++row) region[row] = -1;
  for (first = 0; first < held->rows; ++first) {
    const Value *peak = cells + first * columns;
    if (region[first] >= 0) continue;
    region[first] = (signed char)first;
    for (grew = 1; grew;) {
      for (grew = row = 0; row < held->rows; ++row) {
        const Value *own = cells + row * columns;
        for (other = 0; other < held->rows && region[row] < 0; ++other) {
          int rank = degree < 0 ? 2 : order(types[degree], own[degree], peak[degree]);
          if (region[other] != first) continue;
          if (!are_neighbours(own[sensor].as.whole, cells[other * columns + sensor].as.whole)) continue;
          region[row] = (signed char)first;
          grew = 1;
          if (rank == 4 || (rank == 2 && own[sensor].as.whole < peak[sensor].as.whole)) peak = own;
        }
      }
    }
    put_row(types, held->time, peak);
    for (row = first; row < held->rows; ++row) {
      if (region[row] != first) continue;
      put_text(row == first ? ";[" : ",");
      put_whole(cells[row * columns + sensor].as.whole);
    }
    put_text("]");
    put('\n');
    bennu_send(port, line, line_length);
  }
}
)c"},
});

bool calls(std::string_view code, std::string_view name) {
  const std::string call = std::string(name) + '(';
  for (std::size_t at = code.find(call); at != std::string_view::npos; at = code.find(call, at + 1)) {
    if (at > 0 && code[at - 1] != '_' && (code[at - 1] < 'a' || code[at - 1] > 'z')) return true;
  }
  return false;
}

}  // namespace

std::string_view mote_preamble() { return kPreamble; }

std::string mote_functions_for(std::string_view code) {
  std::string needed;
  for (const Function& function : std::views::reverse(kFunctions)) {
    if (calls(code, function.name) || calls(needed, function.name)) needed.insert(0, function.code);
  }
  return needed;
}

}  // namespace bennu::planner
