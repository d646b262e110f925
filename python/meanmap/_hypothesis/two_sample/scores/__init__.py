"""The default two-sample test's scores of single rows, which are learnt from the pooled rows.

Each `Family` turns a row's numbers into scores: of single `columns`, of `relations` between them,
or of being `rare`. `contrasts` compares their means under every split, `weights` shares the level
among them, and `tracing` follows the strongest back to its columns and rows.
"""
