"""MediaPipe's face networks, fetched from Google's wheel and converted to ONNX while liveau is built."""
