"""Checkpoints of each kind, small enough to train on in seconds."""

import random

import torch
import transformers
from tokenizers import Tokenizer, decoders, models, pre_tokenizers, trainers

from talkrec.testing.bookshop import BOOKS, SHELVES

WIDTH = 32
END, OPENING, PADDING = "<|endoftext|>", "<s>", "<pad>"
TEXTS = [
    *(f"User: I loved {book['title'].lower()}, it was so" for book in BOOKS),
    *(f"System: Try {book['title']}. You might like Anything else?" for book in BOOKS),
    *(f" {word} {genre.lower()}" for genre, (word, _, _) in SHELVES.items()),
]


def write_backbones(folder):
    backend = Tokenizer(models.BPE())
    backend.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    backend.decoder = decoders.ByteLevel()
    alphabet = pre_tokenizers.ByteLevel.alphabet()
    trainer = trainers.BpeTrainer(
        special_tokens=[END, OPENING, PADDING], initial_alphabet=alphabet, show_progress=False
    )
    backend.train_from_iterator(TEXTS, trainer)
    shared = {"vocab_size": backend.get_vocab_size(), "bos_token_id": 1, "eos_token_id": 0}
    bart = {"layers": 1, "attention_heads": 2, "ffn_dim": WIDTH}
    configs = {
        "gpt": transformers.GPT2Config(
            n_embd=WIDTH, n_layer=2, n_head=2, n_positions=128, initializer_range=0.15, **shared
        ),
        "bert": transformers.BertConfig(
            hidden_size=WIDTH // 2,
            num_hidden_layers=1,
            num_attention_heads=2,
            intermediate_size=WIDTH,
            initializer_range=0.2,
            max_position_embeddings=128,
            pad_token_id=2,
            **shared,
        ),
        "bart": transformers.BartConfig(
            d_model=WIDTH,
            max_position_embeddings=128,
            pad_token_id=2,
            **{f"{side}_{k}": v for side in ("encoder", "decoder") for k, v in bart.items()},
            **shared,
        ),
    }
    for name, config in configs.items():
        torch.manual_seed(0)
        network = transformers.AutoModel.from_config(config)
        if name == "gpt":
            teach_sentences(network, backend)
        network.save_pretrained(folder / name)
        marks = {} if name == "gpt" else {"cls_token": OPENING, "sep_token": END}
        tokenizer = transformers.PreTrainedTokenizerFast(
            tokenizer_object=backend, eos_token=END, **marks
        )
        tokenizer.save_pretrained(folder / name)
    return folder


def teach_sentences(gpt, backend):
    """Prompts can steer a frozen model among sentences that it knows, and not teach it new ones."""
    generator, optimizer = random.Random(0), torch.optim.Adam(gpt.parameters(), 0.005)
    openings = ("User: I loved", "System: Try", "System: You might like", "User: Anything else?")

    def text():
        turns = (
            f"{generator.choice(openings)} {generator.choice(BOOKS)['title']}.{END}"
            for _ in range(6)
        )
        return backend.encode("".join(turns)).ids[:36]

    for _ in range(60):
        ids = torch.tensor([text() for _ in range(8)])
        logits = gpt(ids[:, :-1]).last_hidden_state @ gpt.wte.weight.T
        optimizer.zero_grad()
        torch.nn.functional.cross_entropy(logits.mT, ids[:, 1:]).backward()
        optimizer.step()


def settings_for(name, backbones):
    """Tiny networks need larger steps than real ones."""
    shared = {"decoding": "greedy", "reply_turns": 1920, "reply_batch_size": 8, "bfloat16": False}
    shared |= {"patience": 10, "stop_on": "loss", "reply_learning_rate": 0.01}
    if name == "lm":
        rates = {"learning_rate": 0.003, "head_learning_rate": 0.01}
        return {"backbone": str(backbones / "gpt"), "epochs": 10, **rates, **shared}
    return {
        "encoder": str(backbones / "bert"),
        "language_model": str(backbones / "gpt"),
        "dim": 16,
        # It cannot generalise to the quotation marks that the live assistant's earlier turns have.
        "reply_context_tokens": 6,
        "epochs": 6,
        "learning_rate": 0.005,
        **shared,
    }
