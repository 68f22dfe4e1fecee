"""Compares rtpskit with Cyclone DDS, Fast DDS and bare UDP."""
