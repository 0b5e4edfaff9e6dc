from tests.site.labelling import draw
from tests.site.routes import ADMIN, PHYSICIAN, Expect


def expectations(ward):
    round = draw(ward, ward.study("anomaly", compare="never"))
    return {"truth:delete_round": Expect(ADMIN | PHYSICIAN, [round.pk])}
