"""Black-box watermarks for speaker models: embed one, verify ownership, and trace a copy to its licensee.

A trigger is a pattern that is mixed into speech (`triggers`). For each pair of triggers in a set, a key bit says
whether the two should shift an embedding the same way or opposite ways (`key_bits`). `embedding.embed` changes a
model's last layer so that they do, and `verification` tests whether a suspect agrees with the bits. Start reading
at those two. Only `network` and `optimisation` import torch, and only `embed` uses them.
"""
