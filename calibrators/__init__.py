"""The mathematics of calibration. Arrays in, arrays out."""
