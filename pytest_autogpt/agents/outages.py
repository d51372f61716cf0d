"""Naming why an agent could not reach its model, from the words of its error. Few agents give a code."""

import re

NO_ANSWER = "outage; the model did not answer before the timeout"

_FULL_CONTEXT = re.compile(
    r"context.(length|size|window)|maximum (context|number of tokens)|(prompt|input) is too long|ContextOverflow",
    re.IGNORECASE,
)
_STATUS = r"(status|code|HTTP|statusCode)\W{0,3}"
_RATE_LIMIT = "rate limit; try again later, or with fewer workers"
_CAUSES = [
    # Google words its limits for a minute as it does those for a day.
    (r"per.?day", "plan limit"),
    (r"per.?minute|quota exceeded for metric(?s:.*)retry in [\d.]+m?s", _RATE_LIMIT),
    (r"usage.limit|(daily|monthly|your) quota|premium requests?", "plan limit"),
    (rf"quota.exceeded|insufficient.quota|credit balance|{_STATUS}402", "no credit; add some to the account"),
    (rf"{_STATUS}40[13]|API key not valid|unauthori[sz]ed", "the key or login was refused; check it, or {login}"),
    (r"auth\w* (method|information)|not (logged in|authenticated)|refresh token", "not logged in; {login}"),
    (rf"{_STATUS}429|rate.limit", _RATE_LIMIT),
    (rf"model.*(not.?(exist|found|supported|available))|{_STATUS}404", "unknown model; check its name"),
    (rf"{_STATUS}5\d\d|high demand|connect|stream|error sending|network|fetch failed", "outage; try again later"),
]


def is_full_context(message: str) -> bool:
    """Return whether an error says that the conversation outgrew the model. That is the agent's own failure."""
    return bool(_FULL_CONTEXT.search(message))


def named_cause(message: str, login: str) -> str:
    """Return the cause and its remedy, with `message` below. `login` says how to log this agent in."""
    cause = _cause_of(message).format(login=login)
    return f"{cause}\n{message[:1000]}"


def _cause_of(message: str) -> str:
    for pattern, cause in _CAUSES:
        if re.search(pattern, message, re.IGNORECASE):
            return cause
    return "the service refused the request"


def is_rate_limit(cause: str | None) -> bool:
    return bool(cause and cause.startswith(_RATE_LIMIT))
