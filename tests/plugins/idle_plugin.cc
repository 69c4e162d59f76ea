// A shared library that registers nothing.

int Answer() { return 42; }
