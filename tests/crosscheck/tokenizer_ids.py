#!/usr/bin/env python3
"""Compares the ids of the source `text` with those of the `tokenizers` package, which gets each text whole.

It runs in this folder's environment.yml, and downloads tokenizers from the hub. Llama's own are gated, so
two are put together in their style from open vocabularies. Give further tokenizer.json files to check those.
"""

import argparse
import json
import os
import random
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy
from huggingface_hub import hf_hub_download
from tokenizers import Tokenizer

ROOT = Path(__file__).resolve().parents[2]
GRAFT = os.environ.get("GRAFT_UNDER_TEST") or ROOT / "build/bin/graft"
SMALL = ROOT / "tests/data/text"
FROM_HUB = [
    "openai-community/gpt2",
    "HuggingFaceTB/SmolLM2-135M-Instruct",
    "EleutherAI/pythia-70m",
    "FacebookAI/roberta-base",
    "google-bert/bert-base-uncased",
    "google-bert/bert-base-multilingual-cased",
]
# Latin, Greek, Cyrillic, Hebrew, Arabic, Devanagari, Thai, jamo, symbols, kana, ideographs, hangul, emoji.
BLOCKS = [(0x1, 0x24F), (0x300, 0x52F), (0x5D0, 0x5EA), (0x620, 0x669), (0x900, 0x97F), (0xE01, 0xE5B)]
BLOCKS += [(0x1100, 0x11FF), (0x2000, 0x218B), (0x3000, 0x30FF), (0x4E00, 0x9FA5), (0xAC00, 0xD7A3)]
BLOCKS += [(0x1F300, 0x1F64F)]
File = dict[str, Any]


def read(path: str | Path) -> File:
    return dict(json.loads(Path(path).read_text(encoding="utf-8")))


def from_hub(name: str) -> File:
    return read(hf_hub_download(name, "tokenizer.json"))


def in_style(small: str, vocabulary: dict[str, int], merges: list[Any]) -> File:
    file = read(SMALL / f"{small}.json")
    for token in file["added_tokens"]:
        vocabulary.setdefault(token["content"], len(vocabulary))
    file["model"] |= {"vocab": vocabulary, "merges": merges}
    return file


def llama_styles() -> Iterator[tuple[str, File]]:
    smol = from_hub(FROM_HUB[1])["model"]
    yield "SmolLM's vocabulary as Llama 3", in_style("llama3", smol["vocab"], smol["merges"][:-5000])
    # As SentencePiece's models are converted: each way to make a piece of two others is a merge.
    pieces = [piece for piece, _ in from_hub("google-t5/t5-small")["model"]["vocab"]]
    ids = {piece: place for place, piece in enumerate(pieces + [f"<0x{byte:02X}>" for byte in range(256)])}
    merges = [[p[:i], p[i:]] for p in pieces for i in range(1, len(p)) if p[:i] in ids and p[i:] in ids]
    yield "T5's vocabulary as Llama 2", in_style("llama2", ids, merges)
    yield "T5's vocabulary as Llama 2, by Metaspace", in_style("metaspace", ids, merges)


def variations() -> Iterator[tuple[str, File]]:
    """Each step that the tokenizers above do not have, in a vocabulary whose tokens reach across words."""
    file = read(SMALL / "metaspace.json")
    behaviors = ["Removed", "Isolated", "Contiguous", "MergedWithPrevious", "MergedWithNext"]
    normalizers: list[File] = [
        {"type": name} for name in ["NFD", "NFKC", "NFKD", "Lowercase", "StripAccents"]
    ]
    normalizers += [
        {"type": "Strip", "strip_left": True, "strip_right": True},
        {"type": "Replace", "pattern": {"Regex": r"\s{2,}|e*"}, "content": "e"},
    ]
    splitters: list[File] = [{"type": name} for name in ["Whitespace", "WhitespaceSplit"]]
    splitters += [
        {"type": "Digits", "individual_digits": False},
        {"type": "Punctuation", "behavior": "Contiguous"},
        {"type": "CharDelimiterSplit", "delimiter": "e"},
        {"type": "Metaspace", "replacement": "▁", "prepend_scheme": "always", "split": True},
        {"type": "Split", "pattern": {"Regex": "[ae]*"}, "behavior": "MergedWithNext", "invert": False},
        {"type": "Split", "pattern": {"String": "e"}, "behavior": "Isolated", "invert": False},
        *(
            {"type": "Split", "pattern": {"Regex": "[ae ]"}, "behavior": behavior, "invert": invert}
            for behavior in behaviors
            for invert in (False, True)
        ),
    ]
    for step in normalizers:
        yield json.dumps(step), file | {"normalizer": step}
    for step in splitters:
        both = {"type": "Sequence", "pretokenizers": [step, file["pre_tokenizer"]]}
        yield json.dumps(step), file | {"pre_tokenizer": both}
    for options in ({"fuse_unk": True}, {"fuse_unk": False}, {"unk_token": None}):
        yield json.dumps(options), file | {"model": file["model"] | {"byte_fallback": False} | options}
    affixed = {f"{a}{c}{b}" for c in "abcdefghijklmnopqrstuvwxyz" for a in ("", "##") for b in ("", "</w>")}
    model = {
        "vocab": {token: place for place, token in enumerate(["<unk>", "th", "the</w>", *sorted(affixed)])},
        "merges": [["t", "##h"], ["th", "##e</w>"]],
        "continuing_subword_prefix": "##",
        "end_of_word_suffix": "</w>",
    }
    yield "affixes", file | {"model": file["model"] | model, "pre_tokenizer": {"type": "Whitespace"}}


def mixed_texts(file: File, count: int) -> list[str]:
    """Of words, added tokens, white space, digits and random characters."""
    draw = random.Random(0)
    documents = [json.loads(line)["text"] for line in (SMALL / "documents.jsonl").read_text().splitlines()]
    words = " ".join([*documents, (ROOT / "README.md").read_text(encoding="utf-8")]).split()
    added = [token["content"] for token in file["added_tokens"]] or [""]
    makers: list[Callable[[], str]] = [
        lambda: " ".join(draw.choices(words, k=3)),
        lambda: draw.choice(added),
        lambda: "".join(draw.choices("   \n\r\t\u00a0\u2028\u3000▁", k=draw.randint(1, 4))),
        lambda: str(draw.getrandbits(draw.randint(1, 40))),
        lambda: "".join(chr(draw.randint(*block)) for block in [draw.choice(BLOCKS)] * draw.randint(1, 5)),
    ]
    return documents + [
        "x" * (i % 2) + "".join(m() for m in draw.choices(makers, k=12)) for i in range(count)
    ]


def long_texts(file: File) -> list[str]:
    """Each is cut at least once."""
    draw = random.Random(1)
    runs = ["".join(draw.choices(letters, k=600_000)) for letters in ("ACGT", "0123456789", " \n.")]
    return ["".join(mixed_texts(file, 12_000)), *runs, "a" * 600_001, "-=" * 300_001, "梨" * 200_000]


def ids_in_graft(path: Path, texts: list[str], end: str, folder: Path) -> list[int]:
    (folder / "texts.jsonl").write_text("".join(json.dumps({"text": text}) + "\n" for text in texts))
    source = {"source": "text", "path": "texts.jsonl", "tokenizer": str(path), "end_of_text": end}
    model = {"plugin": "exported", "task": "causal_lm", "path": str(SMALL / "bigram.pt2")}
    (folder / "config.yaml").write_text(
        json.dumps({"model": model, "data": {"train": source}, "train": {"steps": 1}}, ensure_ascii=False)
    )
    command = [str(GRAFT), "inspect", str(folder / "config.yaml"), "--json"]
    found = json.loads(subprocess.check_output(command, env=os.environ | {"XDG_CACHE_HOME": str(folder)}))
    (cached,) = folder.glob("graft/sources/text/*/[0-9]*")
    wide = found["train"]["vocabulary_size"] > 1 << 16
    summary_bytes = 24
    return list(numpy.frombuffer(cached.read_bytes()[:-summary_bytes], "<u4" if wide else "<u2").tolist())


def check(name: str, file: File, texts: list[str]) -> bool:
    tokenizer = Tokenizer.from_str(json.dumps(file))
    tokenizer.no_truncation()
    tokenizer.no_padding()
    # A template that ends a text names the token for it.
    closing = tokenizer.encode("").ids if tokenizer.encode("ax").special_tokens_mask[-1] else []
    end = closing[-1] if closing else 0
    expected = [tokenizer.encode(text).ids + ([] if closing else [end]) for text in texts]
    with tempfile.TemporaryDirectory() as scratch:
        path = Path(scratch) / "tokenizer.json"
        path.write_text(json.dumps(file))
        found = ids_in_graft(path, texts, tokenizer.id_to_token(end), path.parent)
    done = 0
    for ids in expected:
        if (own := found[done : done + len(ids)]) != ids:
            place = next((i for i, (a, b) in enumerate(zip(own, ids, strict=False)) if a != b), len(own))
            shown = [
                [tokenizer.id_to_token(i) for i in row[max(place - 3, 0) : place + 6]] for row in (own, ids)
            ]
            print(f"FAIL {name}: at token {done + place}, graft has {shown[0]} for {shown[1]}", flush=True)
            return False
        done += len(ids)
    print("ok  " if done == len(found) else "FAIL", f"{name}: {len(found):,} tokens", flush=True)
    return done == len(found)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="*", type=Path, help="in place of the usual tokenizers")
    parser.add_argument("--short", action="store_true", help="leave out the texts that are cut")
    args = parser.parse_args()
    whole = [(str(path), read(path)) for path in args.files]
    whole = whole or [*((name, from_hub(name)) for name in FROM_HUB), *llama_styles()]
    results = [
        check(name, file, mixed_texts(file, 3000) + ([] if args.short else long_texts(file)))
        for name, file in whole
    ]
    results += (
        [] if args.files else [check(name, file, mixed_texts(file, 1000)) for name, file in variations()]
    )
    sys.exit(0 if all(results) else 1)


if __name__ == "__main__":
    main()
