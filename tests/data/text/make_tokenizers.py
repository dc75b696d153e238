#!/usr/bin/env python3
"""Trains the small tokenizers beside it, and writes the ids that `tokenizers` gives, and a tiny model.

It runs in the environment of tests/crosscheck/environment.yml. What it writes is committed.
"""

import json
from pathlib import Path
from typing import Any

import torch
from tokenizers import AddedToken, Regex, Tokenizer, decoders, models, trainers
from tokenizers import normalizers as normal
from tokenizers import pre_tokenizers as pre
from tokenizers.processors import TemplateProcessing

HERE = Path(__file__).resolve().parent
LLAMA3_WORDS = (
    r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}{1,3}| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+"
    r"|\s+(?!\S)|\s+"
)
TRAINED_ON = [
    "The gardener grafts the pear on the quince, and they'll wait; it's the quince's root that feeds them.",
    "Der Gärtner veredelt die Birne. Le café est déjà prêt. Садовник прививает грушу.",  # noqa: RUF001
    "園丁は梨を接ぎ木する。園丁嫁接梨树。정원사가 배를 접붙인다.",
    "In 2024, 1234567 trees gave 3.14159 tons: 11 22 33 aaaaaaaa aaaa!\n\n    def grow(x):\n\treturn x\n",
]
DOCUMENTS = [
    *TRAINED_ON,
    "البستاني يطعّم الكمثرى. माली नाशपाती की कलम लगाता है। คนสวน ΟΔΟΣ İstanbul ٣٤٥ ½",
    "🍐 👩🏽‍🌾 🇳🇴 ❤️ cafe\u0301 \u1100\u1161\u11a8 a\u0301\u0323 \ufb01 \u212b",
    "  THEY'LL wait \u00a0\u3000 \r\n\r\n for  the\x01 end  ",
    "<|endoftext|>the</s> pear<s>quince  [MASK]  root<|end_of_text|> graft grafted (graft) pear-tree",
    "wholeword wholewords",
]


def long_document() -> str:
    """The test makes the same. The source cuts it in its prose, in its letters and in its digits."""
    prose = "".join(f"{DOCUMENTS[i * 7 % len(DOCUMENTS)]} {i}" for i in range(7000))
    return prose + "a" * 600_001 + "".join(map(str, range(120_000)))


def train(tokenizer: Tokenizer, trainer: Any) -> dict[str, Any]:
    tokenizer.train_from_iterator(TRAINED_ON, trainer)
    tokenizer.add_tokens(
        [
            AddedToken("[MASK]", lstrip=True, rstrip=True, normalized=False),
            AddedToken("graft", single_word=True),
            AddedToken("pear-tree"),
        ]
    )
    return dict(json.loads(tokenizer.to_str()))


def byte_level(words: Any, special: list[str], normalizer: Any = None) -> dict[str, Any]:
    tokenizer = Tokenizer(models.BPE())
    tokenizer.normalizer, tokenizer.pre_tokenizer, tokenizer.decoder = normalizer, words, decoders.ByteLevel()
    alphabet = pre.ByteLevel.alphabet()
    return train(
        tokenizer, trainers.BpeTrainer(vocab_size=400, initial_alphabet=alphabet, special_tokens=special)
    )


def begin_with(file: dict[str, Any], token: str) -> dict[str, Any]:
    template = TemplateProcessing(
        single=f"{token} $A", special_tokens=[(token, file["model"]["vocab"][token])]
    )
    return file | {"post_processor": json.loads(template.__getstate__())}


def gpt2() -> dict[str, Any]:
    file = byte_level(pre.ByteLevel(add_prefix_space=False), ["<|endoftext|>"])
    file["model"]["merges"] = [" ".join(pair) for pair in file["model"]["merges"]]
    del file["model"]["type"]
    return file


def smollm() -> dict[str, Any]:
    words = pre.Sequence([pre.Digits(individual_digits=True), pre.ByteLevel(add_prefix_space=True)])
    return byte_level(words, ["<|endoftext|>"])


def llama3() -> dict[str, Any]:
    words = [
        pre.Split(Regex(LLAMA3_WORDS), "isolated"),
        pre.ByteLevel(add_prefix_space=False, use_regex=False),
    ]
    file = byte_level(pre.Sequence(words), ["<|begin_of_text|>", "<|end_of_text|>"], normal.NFC())
    file["model"]["ignore_merges"] = True
    file["model"]["vocab"]["wholeword"] = len(file["model"]["vocab"])  # No merge leads to it.
    return begin_with(file, "<|begin_of_text|>")


def llama2(by_metaspace: bool) -> dict[str, Any]:
    tokenizer = Tokenizer(models.BPE(unk_token="<unk>", fuse_unk=True, byte_fallback=True))
    if by_metaspace:
        tokenizer.pre_tokenizer = pre.Metaspace(prepend_scheme="first", split=False)
    else:
        tokenizer.normalizer = normal.Sequence([normal.Prepend("▁"), normal.Replace(" ", "▁")])
    tokenizer.decoder = decoders.Sequence([decoders.Replace("▁", " "), decoders.ByteFallback()])
    file = train(tokenizer, trainers.BpeTrainer(vocab_size=180, special_tokens=["<unk>", "<s>", "</s>"]))
    vocabulary = file["model"]["vocab"]
    vocabulary |= {f"<0x{byte:02X}>": len(vocabulary) + byte for byte in range(256)}
    return begin_with(file, "<s>")


def bert() -> dict[str, Any]:
    tokenizer = Tokenizer(models.WordPiece(unk_token="[UNK]"))
    tokenizer.normalizer, tokenizer.pre_tokenizer = normal.BertNormalizer(), pre.BertPreTokenizer()
    tokenizer.post_processor = TemplateProcessing(
        "[CLS] $A [SEP]", special_tokens=[("[CLS]", 1), ("[SEP]", 2)]
    )
    return train(
        tokenizer, trainers.WordPieceTrainer(vocab_size=200, special_tokens=["[UNK]", "[CLS]", "[SEP]"])
    )


def main() -> None:
    files = {
        "gpt2": (gpt2(), "<|endoftext|>"),
        "smollm": (smollm(), "<|endoftext|>"),
        "llama3": (llama3(), "<|end_of_text|>"),
        "llama2": (llama2(by_metaspace=False), "</s>"),
        "metaspace": (llama2(by_metaspace=True), "</s>"),
        "bert": (bert(), None),  # Its template ends a text.
    }
    expected = {}
    for name, (file, end) in files.items():
        tokenizer = Tokenizer.from_str(json.dumps(file))
        (HERE / f"{name}.json").write_text(json.dumps(file, ensure_ascii=False, separators=(",", ":")) + "\n")
        ending = [tokenizer.token_to_id(end)] if end else []
        ids = [each for text in DOCUMENTS for each in tokenizer.encode(text).ids + ending]
        long = tokenizer.encode(long_document()).ids + ending
        checksum = sum(place * each for place, each in enumerate(long, 1))
        expected[name] = {"ids": ids, "long": [len(long), checksum]}
    (HERE / "expected.json").write_text(json.dumps(expected, separators=(",", ":")) + "\n")
    (HERE / "documents.jsonl").write_text("".join(json.dumps({"text": text}) + "\n" for text in DOCUMENTS))

    torch.manual_seed(0)
    bigram = torch.nn.Sequential(torch.nn.Embedding(448, 6), torch.nn.Linear(6, 448))
    any_size = torch.export.Dim.DYNAMIC
    program = torch.export.export(
        bigram, (torch.ones(2, 4).long(),), dynamic_shapes=[{0: any_size, 1: any_size}]
    )
    for node in program.graph.nodes:
        node.meta.pop("stack_trace", None)  # It has this machine's paths.
    torch.export.save(program, HERE / "bigram.pt2")


if __name__ == "__main__":
    main()
