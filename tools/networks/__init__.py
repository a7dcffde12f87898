"""MediaPipe's face networks, fetched from Google's wheel and converted while liveau is built."""
