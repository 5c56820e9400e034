"""Where readings and rings come from: published sources and the simulator."""
