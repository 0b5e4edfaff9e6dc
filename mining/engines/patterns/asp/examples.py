"""Worked examples for the expert editor."""

from typing import NamedTuple


class Example(NamedTuple):
    title: str
    rules: str


_NO_REPEATS = Example("No item twice in a row", ":- pat(X,E), pat(X+1,E).\n")
_SELDOM_ON_THE_CONTROL_SIDE = Example(
    "At most five patients on the control side", ":- #count { P : neg_support(P) } > 5.\n"
)

CLAIMS_EXAMPLES = [
    _NO_REPEATS,
    Example("One substance throughout", ":- pat(_,deliv(A,_,_)), pat(_,deliv(B,_,_)), A != B.\n"),
    Example("End on a generic", ":- patlen(L), pat(L,E), not item_status(E,1).\n"),
    _SELDOM_ON_THE_CONTROL_SIDE,
    Example(
        "Each switch within 35 days",
        """\
switch(X) :- pat(X,E), pat(X+1,F), item_status(E,G), item_status(F,1-G).
no_step(P,X,U,T) :- step(P,X,U,T), switch(X), T - U > 35.
""",
    ),
    Example(
        "Own sequences: antiepileptics of two packs or more, and any antibiotic",
        """\
seq(P,T,atc(A)) :- deliv(P,T,D,Q), cip_atc(D,A), antiepileptic(D), Q >= 2.
seq(P,T,antibiotic) :- deliv(P,T,D,_), antibiotic(D).
antiepileptic(D) :- drug_class(D,n03a).
antibiotic(D) :- drug_class(D,j01).
""",
    ),
    Example(
        "The seizure study of Guyet, Happe and Dauxais (2017)",
        """\
% The sequences: five antiepileptics, as substance, speciality group and generic status.
aed(CIP,AED) :- cip_atc(CIP,AED), AED = (n03ax09;n03ax14;n03ax11;n03ag01;n03af01).
seq(P,T,deliv(AED,Gr,1)) :- deliv(P,T,CIP,_), aed(CIP,AED), grs(CIP,Gr), generic(CIP).
seq(P,T,deliv(AED,Gr,0)) :- deliv(P,T,CIP,_), aed(CIP,AED), grs(CIP,Gr), brand(CIP).

% Enough patients have the pattern just before the seizure, and not earlier.
discr(P) :- support(P), not neg_support(P).
:- { discr(P) } < th.

% It holds exactly one change of generic status.
change(X) :- pat(X,deliv(_,_,G)), pat(X+1,deliv(_,_,H)), G != H.
:- #count { X : change(X) } != 1.
""",
    ),
]

LOG_EXAMPLES = [
    _NO_REPEATS,
    Example("Every item different", ":- pat(X,E), pat(Y,E), X < Y.\n"),
    _SELDOM_ON_THE_CONTROL_SIDE,
    Example("Only the first two days", "seq(P,T,A) :- activity(P,T,A), T < 2*day.\n"),
    Example("At least an hour between items", "no_step(P,X,U,T) :- step(P,X,U,T), T - U < hour.\n"),
    Example(
        "Own sequences: results above 100 as items of their own",
        """\
above(P,T,A) :- result(P,T,A,R), R > 100.
seq(P,T,high(A)) :- above(P,T,A).
seq(P,T,A) :- activity(P,T,A), not above(P,T,A).
""",
    ),
]
