"""What `resize` says will split as before, beside a measurement on held-out text.

python tests/benchmarks/shrinking.py hf:FacebookAI/xlm-roberta-base 32000 text.txt heldout.txt

docs/formats.md sums up these results, for XLM-R at 32,000 pieces:

    Corpus                         Lines: said  Measured  Tokens: said  Measured
    1,000 lines of German news     15.2%        14.1%     91.9%         91.1%
    29,000 German captions         93.3%        92.8%     99.5%         99.5%
    1,000 lines of Japanese news   31.3%        29.9%     95.4%         95.3%
    14 MB of Japanese literature   97.9%        98.2%     100.0%        100.0%
    1 MB of English Wikipedia      23.1%        15.6%     97.2%         95.9%
    22 MB of it                    83.6%        79.6%     99.8%         99.7%
    NTREX's English and German     21.7%        14.5%
"""

import argparse
from pathlib import Path
from statistics import mean

import tokwb

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model")
    parser.add_argument("vocab", type=int)
    parser.add_argument("corpus", type=Path, help="Text or counts.")
    parser.add_argument("heldout", type=Path, help="Lines from other articles.")
    given = parser.parse_args()
    old = tokwb.load(given.model)
    resized = tokwb.resize(old, given.corpus, vocab=given.vocab)
    lines = list(filter(None, given.heldout.read_text("utf-8-sig").split("\n")))
    before = [[resized.id_map[id_] for id_ in ids] for ids in old.encode_batch(lines)]
    pairs = zip(before, resized.tokenizer.encode_batch(lines), strict=True)
    print(f"Lines: {mean(was == now for was, now in pairs):.3f}; said {resized.same_documents}")
    kept = mean(id_ is not None for ids in before for id_ in ids)
    print(f"Tokens: {kept:.3f}; said {resized.same_tokens}")
