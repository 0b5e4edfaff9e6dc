% Sequential pattern mining: one answer set a pattern.
% Only the pattern is guessed. Matches and support are derived, so none is doubled or invented.
% A part headed "%% needed by" is included when a rule reads one of the predicates that it names.

%% pattern
1 { patlen(min_length..max_length) } 1.
1 { pat(X,E) : _usable(E) } 1 :- patlen(L), X = 1..max_length, X <= L.

%% events
#defined seq/3. #defined neg_seq/3.
_event(case,P,T,E) :- seq(P,T,E).
_event(control,P,T,E) :- neg_seq(P,T,E).
_day(W,P,T) :- _event(W,P,T,_).
% A date has the first time of its day, but is not before the others.
#defined form_date/2. #defined form_day/3.
_tied(P,U,T) :- form_date(P,U), form_day(P,U,D), form_day(P,T,D).

%% matching
#defined no_event/3. #defined no_step/4. #defined no_span/3.
_usable(E) :- item(E), #count { P : _event(_,P,_,E) } >= _item_floor.
_hit(W,P,X,T) :- pat(X,E), _event(W,P,T,E), not no_event(P,T,E).
% The first X items match, the last at time T. S is the time of the first, if spans are limited.
_match(W,P,1,T*_spans,T) :- _hit(W,P,1,T).
_match(W,P,X+1,S,T) :- _match(W,P,X,S,U), _hit(W,P,X+1,T), U < T, not _tied(P,U,T),
                       not no_step(P,X,U,T), not no_span(P,S,T).
support(P) :- patlen(L), _match(case,P,L,_,_).
neg_support(P) :- patlen(L), _match(control,P,L,_,_).

%% needed by occ/3 neg_occ/3
_whole(W,P,L,S,T) :- patlen(L), _match(W,P,L,S,T).
_whole(W,P,X,S,U) :- _whole(W,P,X+1,S,T), _match(W,P,X,S,U), U < T, not _tied(P,U,T), not no_step(P,X,U,T).
occ(P,X,T) :- _whole(case,P,X,_,T).
neg_occ(P,X,T) :- _whole(control,P,X,_,T).

%% needed by event/3
event(P,T,E) :- _event(_,P,T,E).

%% needed by step/4
step(P,X,U,T) :- _day(W,P,U), _day(W,P,T), U < T, X = 1..max_length-1.

%% needed by span/3
span(P,S,T) :- _day(W,P,S), _day(W,P,T), S < T.
