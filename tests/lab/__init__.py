"""What the tests, the demo and the benchmark run against: an engine, images, and the real gateway."""
