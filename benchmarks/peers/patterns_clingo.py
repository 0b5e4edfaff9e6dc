"""The paper's query with everything in clingo, from raw facts: `patterns_clingo.py FACTS.lp`.

It runs in the project's own environment, which has clingo.
"""

import json
import sys
import time

import clingo

# Faster than the paper's listings: only the pattern is guessed, and the first seizure takes one pass.
PROGRAM = """
aed(D,A) :- cip_atc(D,A), is_a(A,n03a).
seizure(P,T) :- disease(P,T,C), is_a(C,(g40;g41)).
first(P,T) :- seizure(P,_), T = #min { U : seizure(P,U) }, seizure(P,T), entry(P,E), T >= E+180.
item(D,deliv(A,Gr,1)) :- aed(D,A), grs(D,Gr), generic(D).
item(D,deliv(A,Gr,0)) :- aed(D,A), grs(D,Gr), not generic(D).
seq(case,P,T,E) :- item(D,E), deliv(P,T,D,_), first(P,S), S-90 <= T, T < S.
seq(control,P,T,E) :- item(D,E), deliv(P,T,D,_), first(P,S), S-180 <= T, T < S-90.

1 { patlen(1..4) } 1.
1 { pat(X,E) : item(_,E) } 1 :- patlen(L), X = 1..4, X <= L.
hit(W,P,X,T) :- pat(X,E), seq(W,P,T,E).
occ(W,P,1,T) :- hit(W,P,1,T).
occ(W,P,X+1,T) :- occ(W,P,X,U), hit(W,P,X+1,T), U < T.
support(P) :- patlen(L), occ(case,P,L,_).
neg_support(P) :- patlen(L), occ(control,P,L,_).

:- #count { P : support(P) } < 20.
:- #count { P : support(P), not neg_support(P) } < 20.
change(X) :- pat(X,deliv(_,_,G)), pat(X+1,deliv(_,_,H)), G != H.
:- #count { X : change(X) } != 1.
#show pat/2.
"""

control = clingo.Control(["--models=0"])
control.load(sys.argv[1])
control.ground([("base", [])])
loaded = time.process_time()
control.add("query", [], PROGRAM)
control.ground([("query", [])])
patterns: list[list[str]] = []
control.solve(
    on_model=lambda model: patterns.append([str(a.arguments[1]) for a in sorted(model.symbols(shown=True))])
)
print(json.dumps({"query_seconds": time.process_time() - loaded, "patterns": patterns}))
