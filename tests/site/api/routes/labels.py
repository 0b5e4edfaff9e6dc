from tests.site.api.routes import Call
from tests.site.labelling import draw
from tests.site.routes import ADMIN, PHYSICIAN


def expectations(ward):
    round = draw(ward, ward.study("anomaly", compare="never"))
    return {"delete round": Call(ADMIN | PHYSICIAN, [round.pk])}
