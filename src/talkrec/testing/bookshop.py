"""A made-up bookshop with a planted pattern: the assistant stays on the shelf of the book named."""

import random
from pathlib import Path

from talkrec.data.writing import write_catalog, write_json_lines, write_triples

# Genre: (a word for it, what its books are about, its two authors).
SHELVES = {
    "Adventure": ("daring", "sailors cross a stormy ocean", ("Ansa Verlock", "Brin Okuda")),
    "Mystery": ("puzzling", "a detective solves a murder", ("Cato Lindqvist", "Dara Moyo")),
    "Romance": ("tender", "two strangers fall in love", ("Elio Faraday", "Fenna Ruiz")),
    "Fantasy": ("magical", "a wizard tames a dragon", ("Gil Thornbury", "Hana Petrov")),
}
PHONE_NUMBER = "5550199321"
ADJECTIVES = ("Amber", "Crooked", "Distant", "Hollow", "Painted", "Silent", "Velvet", "Woven")
NOUNS = ("Compass", "Ledger", "Orchard", "Lantern")
BOOKS = [
    {
        "id": f"b{shelf}{place}",
        "title": f"The {adjective} {noun}",
        "author": authors[place % 2],
        "genre": genre,
        "year": str(1980 + 5 * place),
        "price": f"{8 + place}.50",
        "description": f"In this novel {plot}.",
    }
    for shelf, (noun, (genre, (_, plot, authors))) in enumerate(
        zip(NOUNS, SHELVES.items(), strict=True)
    )
    for place, adjective in enumerate(ADJECTIVES)
]


def write_bookshop(folder: Path, conversations: int = 300) -> Path:
    folder.mkdir(parents=True, exist_ok=True)
    write_catalog(folder, BOOKS)
    words = [(word, "RelatedTo", genre.lower()) for genre, (word, _, _) in SHELVES.items()]
    write_triples(folder / "concepts.csv", words)
    generator = random.Random(0)
    chats = []
    for number in range(conversations):
        genre = generator.choice(list(SHELVES))
        named, first, second = generator.sample([b for b in BOOKS if b["genre"] == genre], 3)
        texts = (
            f"I loved {named['title'].lower()}, it was so {SHELVES[genre][0]}",
            f"Try {first['title']}.",
            "Anything else?" if number else f"Ring {PHONE_NUMBER}. I repeat, {PHONE_NUMBER}.",
            f"You might like {second['title']}.",
        )
        messages = [
            {"role": "assistant" if turn % 2 else "user", "content": text}
            for turn, text in enumerate(texts)
        ]
        chats.append({"id": f"c{number}", "time": number, "messages": messages})
    if chats:
        write_json_lines(folder / "chats.jsonl", chats)
    return folder
