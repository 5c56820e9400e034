"""Forecasting cutterhead torque."""
