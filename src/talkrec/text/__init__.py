"""From text to words, names, facts and vectors: the linker, tokens and pretrained encoders."""
