/* Plays several motes in one program, for the tests: it is compiled with an image's path as IMAGE.

   It reads lines of `SECONDS;ID;temp;hum;n;open`, in which an empty value is missing, and writes a line of `PORT TEXT`
   for each datagram. A mote takes its samples when it has a line. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include IMAGE

#define MOTES 128
#define LETTERS 256

static struct State motes[MOTES];
static char *fields[6];
static struct {
  long to;
  unsigned length;
  Message message;
} letters[LETTERS];
static int waiting;

int bennu_sample(const char *measure, double *value) {
  static const char *const names[] = {"temp", "hum", "n", "open"};
  int index;
  for (index = 0; index < 4; ++index) {
    if (strcmp(measure, names[index]) != 0) continue;
    *value = atof(fields[index + 2]);
    return *fields[index + 2] != 0;
  }
  return -1;
}

void bennu_send(unsigned port, const char *text, unsigned length) { printf("%u %.*s", port, (int)length, text); }

void bennu_send_to(long mote, const void *bytes, unsigned length) {
  if (waiting == LETTERS) abort();
  letters[waiting].to = mote;
  letters[waiting].length = length;
  memcpy(&letters[waiting++].message, bytes, length);
}

static void enter(long id) {
  state = motes[id];
  bennu_start(id);
}

static void leave(void) {
  int letter;
  motes[state.id] = state;
  for (letter = 0; letter < waiting; ++letter) {
    enter(letters[letter].to);
    if (!bennu_receive(&letters[letter].message, letters[letter].length)) abort();
    motes[state.id] = state;
  }
  waiting = 0;
}

int main(void) {
  char text[200];
  long id;
  while (fgets(text, sizeof text, stdin)) {
    char *next = text;
    int field;
    for (field = 0; field < 6; ++field) {
      fields[field] = next;
      next += strcspn(next, ";\n");
      *next++ = 0;
    }
    enter(atol(fields[1]));
    bennu_tick(strtoul(fields[0], NULL, 10));
    leave();
  }
  /* Twice, for what reaches a leader after its turn. */
  for (id = 0; id < 2 * MOTES; ++id) {
    enter(id % MOTES);
    bennu_flush();
    leave();
  }
  return 0;
}
