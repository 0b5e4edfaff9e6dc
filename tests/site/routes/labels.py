from tests.site.labelling import draw
from tests.site.routes import ADMIN, PHYSICIAN, action


def expectations(ward):
    round = draw(ward, ward.study("anomaly", compare="never"))
    return {"labels:delete_round": action(ADMIN | PHYSICIAN, [round.pk], {"colleagues_answers": 0})}
