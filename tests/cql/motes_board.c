/* The least that a platform is, so that an image can be linked and measured. */
unsigned long bennu_tick(unsigned long now);
void bennu_start(long id);
int bennu_receive(const void *bytes, unsigned length);
void bennu_flush(void);

static volatile long port;

int bennu_sample(const char *measure, double *value) {
  *value = (double)port;
  return *measure;
}

void bennu_send(unsigned to, const char *text, unsigned length) { port = (long)to + text[length - 1]; }

void bennu_send_to(long mote, const void *bytes, unsigned length) { port = mote + ((const char *)bytes)[length - 1]; }

int main(void) {
  char bytes[64] = {0};
  bennu_start(port);
  while (port) port = (long)bennu_tick((unsigned long)port) + bennu_receive(bytes, (unsigned)port);
  bennu_flush();
  return 0;
}
