"""The web page of `clinvqa demo`."""

HOST = "127.0.0.1"  # no other computer can reach it
