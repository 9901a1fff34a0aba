"""Rooms, conversations and synthetic voices. Arrays in, arrays out."""
