"""The torque paper."""
