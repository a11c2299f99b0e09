"""The assistant around a model that replies from facts. It says what that model says."""

from collections.abc import Sequence
from dataclasses import replace

from talkrec.assistant.contexts import whole_turns_of
from talkrec.assistant.dialogue import Candidate, Dialogue, Reply
from talkrec.assistant.picker import Pick, Situation
from talkrec.assistant.state import State
from talkrec.assistant.wording import in_every_language
from talkrec.data.context import Context, Mention, Turn, Turns
from talkrec.data.conversation import ItemLabel
from talkrec.data.graph import Triple
from talkrec.models.base import Allowed, Responder, Response, Selector
from talkrec.text.templates import template_of


class Responding(Dialogue):
    def turns(self, state: State) -> Turns:
        """Without the exchanges that had no answer: no training chat has their like."""
        no_replies = in_every_language("no_reply")
        turns: list[Turn] = []
        carried: tuple[Triple, ...] = ()
        for turn in whole_turns_of(state, self.picker.model.graph):
            if turns and turn.role == "assistant" and turn.text in no_replies:
                carried = turns.pop().facts
            else:
                turns.append(replace(turn, facts=carried + turn.facts) if carried else turn)
                carried = ()
        return tuple(turns)

    def reply(self, situations: Sequence[Situation]) -> list[Reply]:
        model = self.picker.model
        assert isinstance(model, Responder)
        allowed = list(map(self._nameable, situations))
        ranked = model.respond([context for _, context in situations], allowed)
        return list(map(self._first_fit, situations, ranked, allowed, strict=True))

    def _nameable(self, situation: Situation) -> Allowed:
        """What may be offered; and what came up and was not turned down, to answer about it."""
        state, context = situation
        allowed = self.tracker.allowed(state)
        asked = Context(tuple(turn for turn in context.turns[-1:] if turn.role == "user")).items
        fitting = self.tracker.sieve.passing(state.limits.firm)
        named = {item for item in context.items if item in asked or fitting[item]}
        allowed[list(named - state.unwanted_items)] = True
        return allowed

    def _first_fit(self, situation: Situation, ranked: list[Response], allowed: Allowed) -> Reply:
        sound = (own for own in ranked if own.text.strip() and not own.is_guess)
        linked = ((own, self._titles_in(own.text)) for own in sound)
        fit = [(own, titles) for own, titles in linked if all(allowed[m.node] for m in titles)]
        wording = self.wording(situation.state)
        if not fit:
            text = wording.plain("no_reply")
            return Reply(text, text, "fallback", "small_talk", [], [], ())
        response, titles = fit[0]
        rows = tuple(dict.fromkeys(title.node for title in titles))
        picks = [Pick(row, response.score, "chats") for row in rows]
        is_new = not situation.context.items.issuperset(rows)
        is_ranked = isinstance(self.picker.model, Selector)
        return Reply(
            response.text,
            template_of(Turn("assistant", response.text, tuple(titles), rows)),
            "model",
            "offer" if is_new else "answer" if response.facts else "small_talk",
            self.picker.explain(situation, picks, wording.language),
            [],
            tuple(ItemLabel(*title) for title in titles),
            list(response.facts),
            [Candidate(own.text, own.score) for own, _ in fit if is_ranked],
        )

    def _titles_in(self, text: str) -> list[Mention]:
        mentions = self.tracker.linker.link(text) if len(self.catalog) else ()
        return [mention for mention in mentions if mention.node < len(self.catalog)]
