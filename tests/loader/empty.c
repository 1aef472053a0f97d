/* A library that matters only for where it lies or what it links. */
extern const int empty;
const int empty = 0;
