"""Who said what, from multi-microphone, multi-talker audio."""
