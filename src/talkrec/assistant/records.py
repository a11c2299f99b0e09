"""Turns the entries of a conversation into stored records and back. Records hold ids, not rows."""

from talkrec.assistant.state import Entry, Withdrawal
from talkrec.assistant.store import Record
from talkrec.data.catalog import Catalog
from talkrec.data.conversation import ItemLabel, Message


def record_of(entry: Entry, catalog: Catalog) -> Record:
    if isinstance(entry, Withdrawal):
        return {"withdrawn": entry.key}
    record: Record = {"role": entry.role, "content": entry.content}
    if entry.labels is not None:
        record["mentions"] = [mention_of(label, catalog) for label in entry.labels]
    if entry.facts:
        record["facts"] = list(map(list, entry.facts))
    return record


def mention_of(label: ItemLabel, catalog: Catalog) -> Record:
    span = {"start": label.start, "end": label.end} if label.end else {}
    flags = {"liked": label.liked, "seen": label.seen}
    return {"id": catalog.ids[label.item], **span} | {
        k: v for k, v in flags.items() if v is not None
    }


def entry_of(record: Record, catalog: Catalog) -> Entry:
    """Items that a newer model's catalogue lacks are passed over, and stay in the record."""
    if "withdrawn" in record:
        return Withdrawal(record["withdrawn"])
    labels = None
    if "mentions" in record:
        labels = tuple(
            ItemLabel(row, m.get("start", 0), m.get("end", 0), m.get("liked"), m.get("seen"))
            for m in record["mentions"]
            if (row := catalog.row_of.get(m["id"])) is not None
        )
    return Message(
        record["role"], record["content"], labels, tuple(map(tuple, record.get("facts", ())))
    )
