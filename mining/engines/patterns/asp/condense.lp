% Keeps the patterns that no longer one makes redundant. found(N,A) says that answer N holds atom A.
% With -c closed=1, the longer pattern must have as many patients; with closed=0, any will do.
#defined found/2.
item(N,X,E) :- found(N,pat(X,E)).
length(N,L) :- item(N,L,_), not item(N,L+1,_).
size(N,K*closed) :- length(N,_), K = #count { P : found(N,support(P)) }.
longer(M,N) :- size(N,K), size(M,K), length(N,L), length(M,J), J > L.
within(N,M,1,Y) :- longer(M,N), item(N,1,E), item(M,Y,E).
within(N,M,X+1,Z) :- within(N,M,X,Y), item(N,X+1,E), item(M,Z,E), Y < Z.
redundant(N) :- within(N,_,L,_), length(N,L).
#show.
#show pat(N,X,E) : item(N,X,E), not redundant(N).
