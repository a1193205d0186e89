"""Questions about a case, kept with it."""

from lunglens.reporting import Chat
from lunglens.web import audit, cases, patients
from lunglens.web.models import Case, ChatTurn, Site, User

_REMEMBERED_TURNS = 10


def ask(case: Case, question: str, user: User) -> ChatTurn:
    question = question.replace("\0", " ").encode(errors="replace").decode().strip()
    history = list(case.chat.order_by("-id").values_list("question", "answer")[:_REMEMBERED_TURNS])
    earlier = patients.earlier_film(case, patients.other_films(case))
    before = cases.reading_of(earlier) if earlier else None
    answer = Chat(cases.reading_of(case), Site.current().writer or None, history[::-1], earlier=before).ask(question)
    with cases.locked(case):
        audit.record(user, "asked a question", case)
        return case.chat.create(asked_by=user.full_name, question=question, answer=answer.text.replace("\0", " "))
