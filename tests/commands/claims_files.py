"""The smallest claims in which a pattern can be found."""

FILES = {
    "deliveries": "patient,date,drug,quantity\n"
    + "".join(f"{p},2021-05-01,B,1\n{p},2021-06-01,G,1\n{p},2021-01-01,X,1\n" for p in "abc")
    + "c,2021-02-01,B,1\nc,2021-03-01,G,1\n",
    "diagnoses": "patient,date,code\na,2021-07-01,G40.3\nb,2021-07-01,g410\nc,2021-07-01,G40\n"
    "d,2021-07-01,G40\n",
    "drugs": "drug,atc,group,generic\nB,N03AX14,1023,0\nG,N03AG01,438,1\n",
}
