"""The shapes of some exports. Each function fills an `Export` with its tables."""

# A table's header is easier to read on one line.
# ruff: noqa: E501

from datetime import datetime, timedelta

from tests.engines.logs.recipes.exports import DATE, DIAGNOSES, DRUGS, ISO, TESTS, WARDS

UK, US, GERMAN = "%d/%m/%Y %H:%M", "%m/%d/%Y %I:%M %p", "%d.%m.%Y %H:%M"
SHAPES = {}


def shape(**settings):
    return lambda fill: SHAPES.setdefault(fill.__name__, (fill, settings))


# fmt: off
@shape()
def spells_and_episodes(x):
    for s in x.stays:
        spell, p = f"SP{s.number + 70_000}", s.patient
        x.add("APC_Spells",
              "Hospital Provider Spell Number,Local Patient Identifier,Person Birth Date,Person Stated Gender,"
              "Start Date (Hospital Provider Spell),Start Time (Hospital Provider Spell),Admission Method Code,"
              "Discharge Date (Hospital Provider Spell),Discharge Time (Hospital Provider Spell),Extract Date",
              spell, f"RX{p.number * 37:06}", f"{p.born:%d/%m/%Y}", p.sex, *x.event(s, s.start, UK).split(),
              x.pick(["11", "21", "2A"]), *x.event(s, s.end, UK, "disch").split(), "30/06/2024")
        for number, (start, end) in enumerate(x.moves(s), 1):
            ward = x.pick(WARDS)
            x.add("APC_Episodes",
                  "Hospital Provider Spell Number,Episode Number,Episode Start Date,Episode Start Time,"
                  "Episode End Date,Episode End Time,Consultant Code,Main Specialty,Primary Diagnosis (ICD)",
                  spell, number, *x.event(s, start, UK, ward).split(), *x.maybe(s, end, UK).split(),
                  f"C{x.random.randint(1_000_000, 1_000_020)}", ward, x.pick(DIAGNOSES))
    x.attributes = ["F", "2A"]


@shape()
def clarity(x):
    for p in x.patients:
        x.add("PATIENT", "PAT_ID,PAT_NAME,ADD_LINE_1,BIRTH_DATE,SEX_C,PAT_MRN_ID,UPDATE_DATE",
              f"Z{p.number + 4000}", f"{p.surname},{p.forename}", p.address, p.born.strftime(US),
              1 + (p.sex == "M"), 880_000 + 13 * p.number, (datetime(2024, 5, 1) + x.minutes(0, 9999)).strftime(US))
    for code, name in enumerate(["Female", "Male"], 1):
        x.add("ZC_SEX", "RCPT_MEM_SEX_C,NAME,ABBR", code, name, name[0])
    for code, name in enumerate(TESTS):
        x.add("CLARITY_COMPONENT", "COMPONENT_ID,NAME,ABBREVIATION", 1500 + 17 * code, name.upper(), name[:3].upper())
    for code, name in enumerate(WARDS):
        x.add("CLARITY_DEP", "DEPARTMENT_ID,DEPARTMENT_NAME", 10_100_100 + code, name.upper())
    order = 500_000
    for s in x.stays:
        csn, patient = 30_000_000 + 19 * s.number, f"Z{s.patient.number + 4000}"
        x.add("PAT_ENC_HSP", "PAT_ID,PAT_ENC_CSN_ID,CONTACT_DATE,HOSP_ADMSN_TIME,HOSP_DISCH_TIME,DISCH_DISP_C",
              patient, csn, s.start.strftime("%m/%d/%Y 12:00 AM"), x.event(s, s.start, US), x.event(s, s.end, US),
              x.pick([1, 3, 6, 20]))
        for start, _ in x.moves(s):
            ward = x.random.randrange(len(WARDS))
            order += 3
            x.add("CLARITY_ADT", "EVENT_ID,EVENT_TYPE_C,DEPARTMENT_ID,EFFECTIVE_TIME,PAT_ID,PAT_ENC_CSN_ID",
                  9_000_000 + order, 1 if start == s.start else 3, 10_100_100 + ward,
                  x.event(s, start, US, WARDS[ward]), patient, csn)
        for time in x.during(s, 1, 4):
            order += 7
            x.add("ORDER_PROC", "ORDER_PROC_ID,PAT_ID,PAT_ENC_CSN_ID,ORDER_TIME,DESCRIPTION",
                  order, patient, csn, x.event(s, time, US, "panel"), x.pick(["BASIC PANEL", "CARDIAC PANEL"]))
            for line, test in enumerate(x.random.sample(range(len(TESTS)), 3), 1):
                value = x.value()
                x.add("ORDER_RESULTS", "ORDER_PROC_ID,LINE,COMPONENT_ID,ORD_VALUE,REFERENCE_UNIT,RESULT_TIME",
                      order, line, 1500 + 17 * test, value, "mmol/L",
                      x.event(s, time + timedelta(minutes=45), US, TESTS[test], value))


@shape()
def minute_offsets(x):
    for s in x.stays:
        stay = 141_000 + 23 * s.number

        def offset(time, named="", result="", s=s):
            x.event(s, datetime(1970, 1, 1) + (time - s.start), ISO, named, result)
            return (time - s.start) // timedelta(minutes=1)

        x.maybe(s, datetime(1970, 1, 1))
        x.add("patient",
              "patientunitstayid,patienthealthsystemstayid,gender,age,hospitalid,hospitaladmittime24,"
              "hospitaladmitoffset,unittype,unitadmittime24,unitdischargeoffset,hospitaldischargeyear,"
              "hospitaldischargeoffset,uniquepid",
              stay, 128_000 + 17 * s.number, s.patient.sex, 2023 - s.patient.born.year, x.pick([59, 73]),
              "12:36:00", offset(s.start - x.minutes(5, 600)), x.pick(["MICU", "SICU"]), f"{s.start:%H:%M:%S}",
              offset(s.end), 2015, offset(s.end + x.minutes(60, 5000)), f"002-{s.patient.number + 30_000}")
        for time in x.during(s, 3, 12):
            test, value = x.pick(TESTS), x.value()
            at = offset(time, test, value)
            x.add("lab", "labid,patientunitstayid,labresultoffset,labtypeid,labname,labresult,labmeasurenamesystem,"
                  "labresultrevisedoffset", x.random.randrange(10**7, 10**8), stay, at, 1, test, value, "mg/dL", at + 30)
        for time in x.during(s, 0, 5):
            drug, cancelled = x.pick(DRUGS), x.chance(0.1)
            at = 77 if cancelled else offset(time, drug)
            if not cancelled:
                x.maybe(s, datetime(1970, 1, 1) + timedelta(minutes=at - 20))
            x.add("medication", "medicationid,patientunitstayid,drugorderoffset,drugstartoffset,drugordercancelled,"
                  "drugname,dosage,routeadmin,drugstopoffset", x.random.randrange(10**6, 10**7), stay, at - 20, at,
                  "Yes" if cancelled else "No", drug, "5 mg", x.pick(["PO", "IV"]), at + 300)
    x.attributes = ["F", "MICU"]


@shape()
def hospital_and_intensive_care(x):
    for p in x.patients:
        x.add("patients", "subject_id,gender,anchor_age,anchor_year,anchor_year_group,dod",
              10_000_000 + 31 * p.number, p.sex, 2023 - p.born.year, 2023, "2020 - 2022", "")
    for code, name in enumerate(TESTS):
        x.add("d_labitems", "itemid,label,fluid,category", 50_800 + 3 * code, name, "Blood", "Chemistry")
    for code, name in enumerate(DRUGS):
        x.add("d_items", "itemid,label,abbreviation,linksto", 220_000 + 9 * code, name, name[:4], "inputevents")
    for code, name in DIAGNOSES.items():
        x.add("d_icd_diagnoses", "icd_code,icd_version,long_title", code.replace(".", ""), 10, name)
    for s in x.stays:
        ids = (10_000_000 + 31 * s.patient.number, 20_000_000 + 7919 * s.number % 99_991)
        x.add("admissions", "subject_id,hadm_id,admittime,dischtime,deathtime,admission_type,admit_provider_id",
              *ids, x.event(s, s.start, ISO, "admi"), x.event(s, s.end, ISO, "disch"),
              x.event(s, s.end, ISO, "death") if s.died else "", x.pick(["URGENT", "ELECTIVE"]), f"P{s.number % 9}X41")
        for rank, code in enumerate(x.random.sample(list(DIAGNOSES), 2), 1):
            x.add("diagnoses_icd", "subject_id,hadm_id,seq_num,icd_code,icd_version", *ids, rank, code.replace(".", ""), 10)
        for time in x.during(s, 2, 9):
            test, value = x.random.randrange(len(TESTS)), x.value()
            x.add("labevents", "labevent_id,subject_id,hadm_id,specimen_id,itemid,charttime,storetime,value,valuenum,valueuom,flag",
                  len(x.tables["labevents"]) + 1, ids[0], ids[1] if x.chance(0.7) else "", x.random.randrange(10**8),
                  50_800 + 3 * test, x.event(s, time, ISO, TESTS[test], value), time + x.minutes(20, 90), value, value,
                  "mg/dL", x.pick(["", "abnormal"]))
        if x.chance(0.5):
            first, *times, last = x.during(s, 4, 9)
            unit, stay = x.pick(["MICU", "Coronary Care Unit"]), 30_000_000 + 101 * s.number
            x.add("icustays", "subject_id,hadm_id,stay_id,first_careunit,last_careunit,intime,outtime,los",
                  *ids, stay, unit, unit, x.event(s, first), x.maybe(s, last), (last - first) / timedelta(days=1))
            for time in times:
                drug, is_rewritten = x.random.randrange(len(DRUGS)), x.chance(0.1)
                x.add("inputevents", "subject_id,hadm_id,stay_id,starttime,endtime,storetime,itemid,amount,amountuom,statusdescription",
                      *ids, stay, time if is_rewritten else x.event(s, time, ISO, DRUGS[drug]), time + x.minutes(1, 9),
                      time + x.minutes(0, 50), 220_000 + 9 * drug, x.value(), "mg",
                      "Rewritten" if is_rewritten else "FinishedRunning")
    x.attributes = ["F", "Pneumonia", "URGENT"]


@shape()
def german(x):
    x.separator = ";"
    for s in x.stays:
        case, p = f"{4_100_000 + s.number:010}", s.patient
        x.add("Faelle", "Fallnummer,Patientennummer,Nachname,Vorname,Straße,Geburtsdatum,Geschlecht,Aufnahmedatum,"
              "Aufnahmezeit,Entlassdatum,Entlasszeit,Geändert am", case, 90_000 + p.number, p.surname, p.forename,
              p.address, f"{p.born:%d.%m.%Y}", p.sex, *x.event(s, s.start, GERMAN, "aufnahme").split(),
              *x.event(s, s.end, GERMAN, "entlass").split(), (s.end + x.minutes(600, 40_000)).strftime(GERMAN))
        for start, end in x.moves(s):
            ward = x.pick(["Innere Medizin", "Chirurgie", "Intensivstation", "Neurologie"])
            x.add("Bewegungen", "Fallnummer,Fachabteilung,Von Datum,Von Zeit,Bis Datum,Bis Zeit",
                  case, ward, *x.event(s, start, GERMAN, ward).split(), *x.maybe(s, end, GERMAN).split())
        for time in x.during(s, 2, 8):
            test, value = x.pick(["Natrium", "Kalium", "Kreatinin", "Leukozyten"]), x.value(",")
            x.add("Labor", "Fall,Abnahmedatum,Abnahmezeit,Analyt,Messwert,Einheit", int(case),
                  *x.event(s, time, GERMAN, test, value.replace(",", ".")).split(), test, value, "mmol/l")
        for kind, code in zip(["HD", "ND"], x.random.sample(list(DIAGNOSES), 2), strict=True):
            x.add("Diagnosen", "Fallnummer,Diagnoseart,ICD", case, kind, code)
    x.attributes = ["F", "J18.9"]


@shape()
def french(x):
    x.separator = ";"
    acts = {"ZBQK002": "Radiographie du thorax", "DEQP003": "Électrocardiographie", "ACQK001": "Scanographie du crâne"}
    for code, name in acts.items():
        x.add("ccam", "CODE,LIBELLE", code, name)
    for p in x.patients:
        x.add("identites", "IPP,NOM_USUEL,PRENOM,DATE_NAIS,SEXE,ADRESSE", 8_000_000 + p.number, p.surname, p.forename,
              f"{p.born:%d/%m/%Y}", p.sex, p.address)
    for s in x.stays:
        stay = 230_000_000 + s.number
        x.add("sejours", "IEP,IPP,DATE_ENT,HEURE_ENT,DATE_SOR,HEURE_SOR,MODE_SORTIE,DATE_MAJ",
              stay, 8_000_000 + s.patient.number, *x.event(s, s.start, "%d/%m/%Y %Hh%M").split(),
              *x.event(s, s.end, "%d/%m/%Y %Hh%M").split(), x.pick(["Domicile", "Transfert"]),
              f"{s.end + x.minutes(2000, 9000):%d/%m/%Y}")
        for time in x.during(s, 0, 4):
            code = x.pick(acts)
            x.add("actes", "NUM_SEJ,CODE_ACTE,DATE_ACTE,HEURE_ACTE,EXECUTANT", stay, code,
                  *x.event(s, time, UK, acts[code]).split(), f"Dr {x.pick('ABCD')}")
    x.attributes = ["F", "Domicile"]


@shape()
def audit_workbook(x):
    x.sheets = {"Patients": [["Hip fracture audit 2023"], []], "Theatre": [["Theatre times"], []]}
    x.add("Read me", "Notes", "Fill in one row for each patient. Leave a cell empty if it does not apply.")
    for s in x.stays:
        seen, scan, knife, closed = x.during(s, 4, 4)
        x.add("Patients", "Audit no,Patient name,Date of birth,Sex,Arrived in ED,Seen by ortho,X-ray,Discharged,Comments,Form completed on",
              s.number, f"{s.patient.forename} {s.patient.surname}", f"{s.patient.born:%d/%m/%Y}", s.patient.sex,
              x.event(s, s.start, UK, "arrived"), x.event(s, seen, UK, "ortho") if x.chance(0.8) else "n/a",
              x.event(s, scan, UK, "ray"), x.event(s, s.end, UK, "disch"), x.pick(["", "", "", "Delay for echo"]),
              f"{s.end + x.minutes(9000, 90_000):%d/%m/%Y}")
        if x.chance(0.85):
            x.add("Theatre", "Audit no,Knife to skin,Out of theatre,Operation", s.number, x.event(s, knife, UK),
                  x.maybe(s, closed, UK), x.pick(["Hemiarthroplasty", "Sliding hip screw"]))
    for ward in WARDS:
        x.add("Lists", "Wards", ward)
    x.attributes = ["F"]


@shape()
def results_with_only_a_patient(x):
    for s in x.stays:
        p = s.patient
        x.add("admissions", "Visit,MRN,Admitted,Discharged,Ward", f"V{s.number:05}", f"{p.number * 7:07}",
              x.event(s, s.start), x.event(s, s.end), x.pick(WARDS))
        for time in [*x.during(s, 2, 8), s.end + timedelta(days=9)]:
            test, value = x.pick(TESTS), x.value()
            x.add("lims", "Hospital number,Surname,Collected,Test,Result,Units,Authorised", p.number * 7, p.surname,
                  x.event(s, time, ISO, test, value) if time < s.end else time, test, value, "mmol/L",
                  time + x.minutes(30, 200))


@shape()
def opaque_names(x):
    for p in x.patients:
        x.add("t1", "c1,c2,c3,c4", 5000 + 3 * p.number, f"{p.forename} {p.surname}", p.born.strftime(DATE), p.sex)
    for code, name in enumerate(TESTS):
        x.add("t4", "c1,c2", f"K{code + 10}", name)
    for s in x.stays:
        x.add("t2", "c1,c2,c3,c4,c5", 700_000 + 11 * s.number, 5000 + 3 * s.patient.number, x.event(s, s.start),
              x.event(s, s.end), x.pick(WARDS))
        for time in x.during(s, 2, 8):
            test, value = x.random.randrange(len(TESTS)), x.value()
            x.add("t3", "c1,c2,c3,c4,c5", len(x.tables["t3"]) + 1, 700_000 + 11 * s.number, f"K{test + 10}",
                  x.event(s, time, ISO, TESTS[test], value), value)
    x.attributes = ["F"]


@shape(hours=(2, 11))
def emergency_sheet_with_one_date(x):
    for s in x.stays:
        triage, seen = x.during(s, 2, 2)
        p = s.patient
        x.add("ED attendances", "Name,Home address,DOB,Date,Arrival,Triage,Seen,Left department,Wait (hh:mm),Outcome,Last updated",
              f"{p.forename} {p.surname}", p.address, f"{p.born:%d/%m/%Y}", f"{s.start:%d/%m/%Y}",
              *(x.event(s, time, UK, named)[-5:] for time, named in
                [(s.start, "arrival"), (triage, "triage"), (seen, "seen"), (s.end, "left")]),
              str(seen - s.start)[:-3].zfill(5), x.pick(["Home", "Admitted"]), (s.end + x.minutes(9, 9000)).strftime(UK))
    x.attributes = ["Home"]


@shape()
def one_flat_join(x):
    for s in x.stays:
        x.event(s, s.start, ISO, "admi"), x.event(s, s.end, ISO, "disch")
        for time in x.during(s, 2, 6):
            drug = x.pick(DRUGS)
            x.add("report", "EncounterNo,PatientName,AdmitDateTime,DischargeDateTime,Item,AdministeredDateTime,Dose",
                  f"E{s.number + 9000}", f"{s.patient.surname}, {s.patient.forename}", s.start, s.end, drug,
                  x.event(s, time, ISO, drug), x.pick([5, 10, 500]))


@shape()
def departments_with_no_list_of_stays(x):
    for s in x.stays:
        for time in x.during(s, 1, 3):
            exam = x.pick(["CT head", "Chest X-ray", "MRI spine"])
            x.add("radiology", "Accession,Account,Patient,Exam,Performed", f"A{x.random.randrange(10**7)}",
                  f"00{s.number + 300}", f"{s.patient.surname} {s.patient.forename}", exam, x.event(s, time, US, exam))
        for time in x.during(s, 1, 6):
            drug, is_given = x.pick(DRUGS), x.chance(0.9)
            x.add("pharmacy", "Acct #,Medication,Admin time,Action", s.number + 300, drug,
                  x.event(s, time, US, drug) if is_given else time.strftime(US), "Given" if is_given else "Not Given")


@shape()
def episodes_that_repeat_their_spell(x):
    for s in x.stays:
        who, spell = f"{9_990_000_000 + 7_919 * s.patient.number}", f"{s.number + 55_000}"
        x.event(s, s.start, UK, "admi"), x.event(s, s.end, UK, "disch")
        for number, (start, end) in enumerate(x.moves(s), 1):
            ward = x.pick(WARDS)
            x.add("inpatients", "RowID,NHS_No,SpellID,EpiOrder,AdmissionDT,DischargeDT,EpiStartDT,EpiEndDT,Specialty,Sex,Postcode",
                  len(x.tables["inpatients"]) + 1, f"{who[:3]} {who[3:6]} {who[6:]}", spell, number, s.start.strftime(UK),
                  s.end.strftime(UK), x.event(s, start, UK, ward), x.maybe(s, end, UK), ward, s.patient.sex, s.patient.address)
        for time in x.during(s, 1, 5):
            test, value = x.pick(TESTS), x.value()
            x.add("pathology", "NHSNumber,SampleTaken,TestName,ResultValue", who, x.event(s, time, UK, test, value), test, value)
    x.attributes = ["F"]


@shape()
def billing_codes_with_compact_dates(x):
    x.separator, form, first = ";", "%Y%m%d%H%M", "IK,Entgeltbereich,KH-internes-Kennzeichen"
    for s in x.stays:
        ids = (261_700_001, "DRG", 1000 + s.number)
        x.add("FALL", f"{first},Geburtsjahr,Geschlecht,PLZ,Aufnahmedatum,Aufnahmeanlass,Entlassungsdatum,Entlassungsgrund,Patientennummer",
              *ids, s.patient.born.year, s.patient.sex, 12_000 + s.patient.number, x.event(s, s.start, form, "aufnahme"),
              x.pick("ENV"), x.event(s, s.end, form, "entlass"), x.pick(["019", "079"]), f"P{1000 + s.patient.number}")
        for start, end in x.moves(s):
            unit = x.pick(["HA0100", "HA1500", "HA3600"])
            x.add("FAB", f"{first},Standortnummer,Fachabteilung,FAB-Aufnahmedatum,FAB-Entlassungsdatum,Kennung-Intensivbett",
                  *ids, x.pick([770_001_000, 770_002_000]), unit, x.event(s, start, form, unit), x.maybe(s, end, form), x.pick("JN"))
        for time in x.during(s, 0, 4):
            code = x.pick(["3-200", "5-820.00", "8-930", "1-632.0"])
            x.add("OPS", f"{first},OPS-Version,OPS-Kode,Lokalisation,OPS-Datum", *ids, 2023, code, x.pick(["", "R", "L"]),
                  x.event(s, time, form, code))
        for kind, code in zip(["HD", "ND"], x.random.sample(list(DIAGNOSES), 2), strict=True):
            x.add("ICD", f"{first},Diagnoseart,ICD-Version,ICD-Kode", *ids, kind, 2023, code)
    x.attributes = ["F", "J18.9"]


@shape(hours=(2, 12))
def emergency_department(x):
    for s in x.stays:
        ids = (10_000_000 + 31 * s.patient.number, 30_000_000 + 7919 * s.number % 99_991)
        x.add("edstays", "subject_id,hadm_id,stay_id,intime,outtime,gender,arrival_transport,disposition",
              ids[0], 22_000_000 + 13 * s.number if x.chance(0.5) else "", ids[1], x.event(s, s.start), x.event(s, s.end),
              s.patient.sex, x.pick(["AMBULANCE", "WALK IN"]), x.pick(["HOME", "ADMITTED"]))
        x.add("triage", "subject_id,stay_id,temperature,heartrate,acuity,chiefcomplaint", *ids, x.value(), x.random.randint(50, 130),
              x.pick("1234"), x.pick(["Chest pain", "Fall", "Dyspnea"]))
        for time in x.during(s, 1, 4):
            rate = str(x.random.randint(50, 130))
            x.add("vitalsign", "subject_id,stay_id,charttime,temperature,heartrate,sbp,rhythm,pain", *ids,
                  x.event(s, time, ISO, "vital", rate), x.value(), rate, x.random.randint(90, 180),
                  x.pick(["", "Sinus Rhythm", "Sinus Rhythm", "Atrial Fibrillation"]), x.pick(["0", "5", "unable"]))
        for time in x.during(s, 0, 3):
            drug = x.pick(DRUGS)
            x.add("pyxis", "subject_id,stay_id,charttime,med_rn,name,gsn", *ids, x.event(s, time, ISO, drug), 1, drug,
                  f"00{4000 + DRUGS.index(drug)}")
    x.attributes = ["F", "Chest pain"]


@shape()
def dutch(x):
    x.separator, form = ";", "%d-%m-%Y %H:%M"
    for p in x.patients:
        x.add("patienten", "PATIENTNR,ACHTERNAAM,GEBDAT,GESLACHT,WOONPLAATS", f"{p.number * 3:08}", p.surname, f"{p.born:%d-%m-%Y}", p.sex, "Utrecht")
    for s in x.stays:
        x.add("opnames", "PLANNR,PATIENTNR,OPNDAT,OPNTIJD,ONTSLDAT,ONTSLTIJD,SPECIALISM,SPOED,MUTDAT", 600_000 + s.number,
              f"{s.patient.number * 3:08}", *x.event(s, s.start, form).split(), *x.event(s, s.end, form).split(),
              x.pick(["CHI", "INT", "CAR"]), x.pick("JN"), f"{s.end + x.minutes(0, 90_000):%d-%m-%Y}")
        for time in x.during(s, 0, 5):
            act, is_done = x.pick(["Echo hart", "CT thorax", "Fysiotherapie"]), x.chance(0.9)
            x.add("verrichtingen", "PATIENTNR,DATUM,TIJD,CODE,OMSCHRIJVING,AANTAL,STATUS", s.patient.number * 3,
                  *(x.event(s, time, form, act) if is_done else time.strftime(form)).split(), 39_000 + len(act), act, 1,
                  "Uitgevoerd" if is_done else "Geannuleerd")
    x.attributes = ["F"]


@shape(hours=(6, 40))
def labour_ward_sheet(x):
    for s in x.stays:
        epidural, catheter, born = x.during(s, 3, 3)
        x.add("deliveries", "Hospital No,Mother,Mother's DOB,Admitted,Epidural inserted,Entered theatre,Time of birth,Discharged,EDD,Birth weight (g),Mode",
              f"H{s.patient.number + 20_000}", f"{s.patient.forename} {s.patient.surname}", f"{s.patient.born:%d/%m/%Y}",
              x.event(s, s.start, UK), x.event(s, epidural, UK, "epidural") if x.chance(0.4) else "",
              x.event(s, catheter, UK, "theatre") if x.chance(0.3) else "", x.event(s, born, UK, "birth"), x.event(s, s.end, UK),
              x.maybe(s, s.start + x.minutes(-20_000, 20_000), "%d/%m/%Y"), x.random.randint(2500, 4500), x.pick(["Vaginal", "Caesarean"]))
    x.attributes = ["Caesarean"]


@shape(hours=(900, 3000))
def cancer_waiting_times(x):
    for s in x.stays:
        seen, biopsy, meeting = x.during(s, 3, 3)
        form = "%d-%b-%y"
        x.add("tracker", "Pathway,Born,Tumour site,Referral received,First seen,Biopsy,MDT,First treatment,Treatment,Days to treatment,Report run",
              f"PW-{s.number:04}", s.patient.born.strftime(form), x.pick(["Lung", "Breast", "Colorectal"]),
              x.event(s, s.start, form, "referral"), x.event(s, seen, form, "seen"), x.event(s, biopsy, form, "biopsy") if x.chance(0.7) else "",
              x.event(s, meeting, form, "mdt"), x.event(s, s.end, form, "first treatment"), x.pick(["Surgery", "Chemotherapy"]),
              (s.end - s.start).days, "30-Sep-24")
    x.attributes = ["Lung", "Surgery"]


@shape(hours=(3, 9))
def theatre_list_with_cancellations(x):
    for s in x.stays:
        times, is_done = [s.start, *x.during(s, 3, 3), s.end], x.chance(0.9)
        names = ["sent", "anaes", "incision", "closure", "recovery"]
        x.add("theatres", "Case ID,Op Date,Theatre,Procedure,Surgeon,Sent For,Anaes Start,Incision,Closure,Left Recovery,ASA,Case Status",
              7000 + s.number, f"{s.start:%d/%m/%Y}", f"Theatre {x.pick('123')}", x.pick(["Hip replacement", "Appendicectomy"]), f"Mr {x.pick('ABC')}",
              *(x.event(s, time, UK, name)[-5:] if is_done else "" for time, name in zip(times, names, strict=True)),
              x.pick("123"), "Completed" if is_done else "Cancelled")
    x.attributes = ["Hip replacement"]


@shape()
def small_numbers_as_keys(x):
    for p in x.patients:
        x.add("person", "id,full_name,date_of_birth,sex,created_at", p.number, f"{p.forename} {p.surname}", p.born.strftime(DATE), p.sex,
              datetime(2022, 1, 1) + x.minutes(0, 400_000))
    for table, names in (("ward", WARDS), ("drug", DRUGS), ("test_type", TESTS)):
        for number, name in enumerate(names, 1):
            x.add(table, "id,name", number, name)
    for s in x.stays:
        x.add("admission", "id,person_id,ward_id,admitted_at,discharged_at,updated_at", s.number, s.patient.number,
              x.random.randint(1, len(WARDS)), x.event(s, s.start), x.event(s, s.end), s.end + x.minutes(1, 900))
        for time in x.during(s, 1, 5):
            drug = x.random.randrange(len(DRUGS))
            x.add("administration", "id,admission_id,drug_id,dose,given_at", len(x.tables["administration"]) + 1, s.number, drug + 1,
                  x.pick([1, 2, 5]), x.event(s, time, ISO, DRUGS[drug]))
        for time in x.during(s, 1, 5):
            test, value = x.random.randrange(len(TESTS)), x.value()
            x.add("result", "id,admission_id,test_type_id,value,created_at", len(x.tables["result"]) + 1, s.number, test + 1, value,
                  x.event(s, time, ISO, TESTS[test], value))
    x.attributes = ["F", "Cardiology"]


@shape()
def spanish_by_month(x):
    x.separator = ";"
    for s in x.stays:
        episode, month = 2_023_000_000 + s.number, "enero" if s.number % 2 else "febrero"
        x.add(f"ingresos_{month}", "NHC,Episodio,Nombre,F. Nacimiento,F. Ingreso,F. Alta,Servicio,Motivo alta",
              s.patient.number + 400_000, episode, f"{s.patient.surname}, {s.patient.forename}", f"{s.patient.born:%d/%m/%Y}",
              x.event(s, s.start, UK, "ingreso"), x.event(s, s.end, UK, "alta"), x.pick(["Cardiología", "Cirugía"]), x.pick(["Domicilio", "Exitus"]))
        for time in x.during(s, 1, 5):
            test = x.pick(["Ecografía", "TAC craneal", "Gastroscopia"])
            x.maybe(s, asked := time - x.minutes(1, 20), UK)
            x.add(f"pruebas_{month}", "Episodio,Nombre,F. Ingreso,Prueba,F. Solicitud,F. Realización,Observaciones", episode,
                  f"{s.patient.surname}, {s.patient.forename}", s.start.strftime(UK), test, asked.strftime(UK), x.event(s, time, UK, test),
                  f"Avisar a {x.word()} antes" if x.chance(0.6) else "")
    x.attributes = ["Exitus"]


@shape()
def polish_with_open_stays(x):
    for s in x.stays:
        stay, is_open = f"{s.number}/2023", s.number > 0.85 * len(x.stays)
        x.add("pobyty", "Nr księgi,PESEL,Nazwisko,Przyjęcie,Wypis,Oddział", stay, f"{s.patient.born:%y%m%d}{s.patient.number:05}",
              s.patient.surname, x.event(s, s.start), "" if is_open else x.event(s, s.end), x.pick(["Kardiologia", "Chirurgia"]))
        for time in x.during(s, 2, 7):
            test, value = x.pick(["Sód", "Potas", "Kreatynina", "Glukoza"]), x.value()
            x.add("badania", "Księga,Nazwisko,Zlecający,Pobrano,Badanie,Wynik,Jedn.", stay, s.patient.surname, f"lek. {x.pick('ABCDEFGHIJ')}owski",
                  x.event(s, time, ISO, test, value), test, value, "mmol/l")
    x.attributes = ["Kardiologia"]


@shape()
def tables_with_the_same_columns(x):
    for s in x.stays:
        x.add("encounters", "ENC,MRN,START,STOP,CLASS", f"e{s.number}", f"m{s.patient.number}", x.event(s, s.start), x.event(s, s.end), "inpatient")
        for table, names in (("procedures", ["Appendectomy", "Dialysis"]), ("medications", DRUGS), ("imaging", ["CT", "MRI"])):
            for time in x.during(s, 0, 3):
                name = x.pick(names)
                x.add(table, "ENC,DATE,DESCRIPTION", f"e{s.number}", x.event(s, time, ISO, name), name)
        x.add("followup_calls", "ENC,Called,Outcome", f"e{s.number}", x.event(s, s.end + x.minutes(40_000, 45_000)), x.pick(["Well", "No answer"]))
        for time in x.during(s, 0, 2):
            x.add("notes", "ENC,WRITTEN,TYPE,TEXT", f"e{s.number}", x.event(s, time), x.pick(["Nursing", "Progress"]),
                  f"Seen with {x.word()}. Comfortable overnight, and eating well.")


@shape()
def one_table_with_opaque_names(x):
    for s in x.stays:
        for time in x.during(s, 3, 8):
            test, value = x.pick(TESTS), x.value()
            x.add("dump", "F1,F2,F3,F4,F5,F6,F7", len(x.tables["dump"]) + 1, 81_000 + s.number, s.patient.born.strftime(DATE),
                  x.event(s, time, ISO, test, value), test, value, "2024-09-30 02:00:00")


@shape(hours=(20, 200))
def stroke_audit(x):
    for s in x.stays:
        scan, needle, unit = x.during(s, 3, 3)
        is_lysed = x.chance(0.2)
        x.add("stroke", "ProClinV1Id,S1AgeOnArrival,S1Gender,S1OnsetDateTime,S1FirstArrivalDateTime,S1FirstStrokeUnitArrivalDateTime,"
              "S2BrainImagingDateTime,S2Thrombolysis,S2ThrombolysisDateTime,S2NihssArrival,S7HospitalDischargeDateTime,S7DeathDate,LockedDateTime",
              880_000 + 17 * s.number, 2023 - s.patient.born.year, s.patient.sex, x.event(s, s.start - x.minutes(30, 900), UK, "onset"),
              x.event(s, s.start, UK, "arrival"), x.event(s, unit, UK, "unit"), x.event(s, scan, UK, "imaging"), "NY"[is_lysed],
              x.event(s, needle, UK, "thrombolysis") if is_lysed else "", x.random.randint(0, 30),
              "" if s.died else x.event(s, s.end, UK, "discharge"), x.event(s, s.end, "%d/%m/%Y", "death") if s.died else "",
              (s.end + x.minutes(9000, 60_000)).strftime(UK))
    x.attributes = ["F", "Y"]


@shape()
def coded_clinical_events(x):
    form, codes = "%d-%b-%Y %H:%M:%S", [*TESTS, *WARDS, "Female", "Male", "Inpatient", "Auth (Verified)", "In Error"]

    def code(name):
        return 2_700_000 + 113 * codes.index(name)

    for name in codes:
        x.add("CODE_VALUE", "CODE_VALUE,CODE_SET,DISPLAY,UPDT_DT_TM", code(name), 72 if name in TESTS else 57, name,
              (datetime(2015, 1, 1) + x.minutes(0, 900_000)).strftime(form))
    for p in x.patients:
        x.add("PERSON", "PERSON_ID,NAME_FULL_FORMATTED,BIRTH_DT_TM,SEX_CD,UPDT_DT_TM", 12_000_000 + 41 * p.number, f"{p.surname}, {p.forename}",
              p.born.strftime(form), code("Female" if p.sex == "F" else "Male"), (datetime(2023, 1, 1) + x.minutes(0, 900_000)).strftime(form))
    for s in x.stays:
        ids = (97_000_000 + 29 * s.number, 12_000_000 + 41 * s.patient.number)
        x.add("ENCOUNTER", "ENCNTR_ID,PERSON_ID,REG_DT_TM,DISCH_DT_TM,LOC_NURSE_UNIT_CD,BEG_EFFECTIVE_DT_TM,END_EFFECTIVE_DT_TM,UPDT_DT_TM",
              *ids, x.event(s, s.start, form), x.event(s, s.end, form), code(x.pick(WARDS)), x.maybe(s, s.start, form), "31-Dec-2100 00:00:00",
              (s.end + x.minutes(5, 9000)).strftime(form))
        for time in x.during(s, 2, 8):
            test, value = x.pick(TESTS), x.value()
            x.add("CLINICAL_EVENT", "CLINICAL_EVENT_ID,ENCNTR_ID,PERSON_ID,RESULT_STATUS_CD,EVENT_CD,EVENT_END_DT_TM,RESULT_VAL,VALID_UNTIL_DT_TM,UPDT_DT_TM",
                  x.random.randrange(10**9), *ids, code("Auth (Verified)"), code(test), x.event(s, time, form, test, value), value,
                  "31-Dec-2100 00:00:00", (time + x.minutes(5, 90)).strftime(form))
    x.attributes = ["Female"]


@shape(hours=(1, 3))
def outpatient_visits(x):
    for s in x.stays:
        called, = x.during(s, 1, 1)
        came, form = x.chance(0.85), "%b %d, %Y %I:%M %p"
        x.add("clinic", "Appt #,Patient ID,Clinic,Check-in,Roomed,Check-out,Appt Status", f"A-{s.number + 100}", s.patient.number,
              x.pick(["Eye", "Skin"]), *(x.event(s, time, form) if came else "" for time in (s.start, called, s.end)),
              "Completed" if came else "No Show")
    x.attributes = ["Eye"]


@shape()
def moves_as_the_only_stays(x):
    x.separator = "|"
    for p in x.patients:
        x.add("demographics", "MRN,DOB,Gender,Phone", 70_000 + p.number, p.born.strftime(DATE), p.sex, f"0100 {p.number:06}")
    for s in x.stays:
        for kind, time in [("Admit", s.start), *(("Transfer", time) for time in x.during(s, 0, 3)), ("Discharge", s.end)]:
            x.add("adt", "MRN,FIN,ADT_Event,Unit,Bed,EventDateTime", 70_000 + s.patient.number, 5_000_000 + 3 * s.number, kind, x.pick(WARDS),
                  f"B{x.random.randint(1, 30)}", x.event(s, time, ISO, kind))
        for time in x.during(s, 1, 5):
            test, value = x.pick(TESTS), x.value()
            x.add("labs", "MRN,Drawn,Component,Value", 70_000 + s.patient.number, x.event(s, time, ISO, test, value), test, value)
    x.attributes = ["F"]


@shape()
def italian_with_numbered_procedures(x):
    x.separator, form = ";", "%d/%m/%Y"
    for s in x.stays:
        first, second = x.during(s, 2, 2)
        has_first = x.chance(0.7)
        has_second = has_first and x.chance(0.4)
        x.add("sdo", "NOSOLOGICO,COGNOME,SESSO,DATA_NASCITA,DATA_RICOVERO,DATA_DIMISSIONE,DIAGNOSI_PRINC,INTERVENTO1,DATA_INTERVENTO1,INTERVENTO2,DATA_INTERVENTO2,DRG",
              f"2023{s.number:06}", s.patient.surname, s.patient.sex, s.patient.born.strftime(form), x.event(s, s.start, form, "ricovero"),
              x.event(s, s.end, form, "dimissione"), x.pick(["41071", "486"]), "8151" * has_first, x.event(s, first, form) if has_first else "",
              "9904" * has_second, x.event(s, second, form) if has_second else "", x.pick(["089", "544"]))
    x.attributes = ["F", "486"]


@shape()
def claims_with_a_line_for_each_service(x):
    form = "%Y%m%d"
    for p in x.patients:
        x.add("beneficiary", "BENE_ID,BENE_BIRTH_DT,BENE_DEATH_DT,BENE_SEX_IDENT_CD,SP_DIABETES", f"{p.number * 7919:016X}", p.born.strftime(form), "",
              p.sex, x.pick("12"))
    for s in x.stays:
        claim = 196_661_176_980_000 + 37 * s.number
        x.add("inpatient", "BENE_ID,CLM_ID,CLM_PMT_AMT,CLM_ADMSN_DT,NCH_BENE_DSCHRG_DT,CLM_DRG_CD", f"{s.patient.number * 7919:016X}", claim, x.value(),
              x.event(s, s.start, form), x.event(s, s.end, form), x.pick(["217", "201"]))
        for line, time in enumerate(x.during(s, 1, 4), 1):
            service = x.pick(["99223", "71045", "93306"])
            x.add("lines", "CLM_ID,LINE_NUM,SRVC_DT,HCPCS_CD,LINE_PMT_AMT", claim, line, x.event(s, time, form, service), service, x.value())
    x.attributes = ["F"]


@shape()
def swedish_with_offsets_from_utc(x):
    form = "%Y-%m-%dT%H:%M:%S.000+00:00"
    for s in x.stays:
        stay = f"{x.random.getrandbits(128):032x}"
        x.add("vardtillfallen", "VtfId,Personnummer,Inskrivning,Utskrivning,Klinik", stay, f"{s.patient.born:%Y%m%d}-{s.patient.number:04}",
              x.event(s, s.start, form), x.event(s, s.end, form), x.pick(["Medicin", "Kirurgi"]))
        for time in x.during(s, 1, 6):
            drug = x.pick(DRUGS)
            x.add("lakemedel", "VtfId,Tidpunkt,Administreringssätt,Preparat,ATC,Dos,Enhet,Signerad av", stay.upper(), x.event(s, time, form, drug),
                  x.pick(["Oralt", "Intravenöst", "Subkutant"]), drug, f"N02BE0{DRUGS.index(drug)}", 5 * 3 ** DRUGS.index(drug), "mg",
                  x.pick(["Ssk A", "Ssk B"]))
        x.add("operationer", "VtfId,Åtgärd,Opstart,Opslut", stay, "Höftprotes", x.event(s, time := x.during(s, 1, 1)[0], form, "höft"),
              x.maybe(s, time + x.minutes(1, 5), form))
    x.attributes = ["Medicin"]


@shape()
def workbook_with_a_sheet_for_each_month(x):
    x.sheets = {month: [["Sepsis six audit"], [f"Month: {month}"], []] for month in ("Jan", "Feb", "Mar")}
    for s in x.stays:
        cultures, antibiotics = x.during(s, 2, 2)
        x.add(list(x.sheets)[s.number % 3], "Case,Time zero,Blood cultures,Antibiotics,Lactate,Ward", f"S{s.number:03}", x.event(s, s.start, UK, "zero"),
              x.event(s, cultures, UK, "cultures") if x.chance(0.8) else "not done", x.event(s, antibiotics, UK, "antibiotics"), x.value(), x.pick(WARDS))
    x.attributes = ["Cardiology"]


@shape()
def specimens_and_their_results(x):
    for s in x.stays:
        x.add("stays", "StayKey,PatientKey,In,Out", s.number + 1000, s.patient.number + 1000, x.event(s, s.start), x.event(s, s.end))
        for time in x.during(s, 1, 3):
            specimen = f"23B{len(x.tables['specimens']):05}"
            x.add("specimens", "LabNo,PatientKey,Taken,Material", specimen, s.patient.number + 1000, x.maybe(s, time), x.pick(["Blood", "Urine"]))
            for test in x.random.sample(TESTS, 3):
                x.event(s, time, ISO, test, value := x.value())
                x.add("analyses", "LabNo,Analyte,Value,Unit", specimen, test, value, "mmol/L")


@shape()
def two_wide_tables(x):
    for s in x.stays:
        triage, seen, balloon, ward = x.during(s, 4, 4)
        x.add("ed", "Attendance,Hospital number,Arrived,Triaged,Seen,Complaint", f"ED{s.number:05}", f"K{s.patient.number:06}", x.event(s, s.start, UK),
              x.event(s, triage, UK, "triage"), x.event(s, seen, UK, "seen"), x.pick(["Chest pain", "Collapse"]))
        if x.chance(0.6):
            x.add("cathlab", "Attendance,Access,Balloon time,Back on ward,Discharged home", f"ED{s.number:05}", x.pick(["Radial", "Femoral"]),
                  x.event(s, balloon, UK, "balloon"), x.event(s, ward, UK, "ward"), x.event(s, s.end, UK, "disch"))
    x.attributes = ["Collapse", "Radial"]


@shape()
def portuguese(x):
    x.separator = ";"
    for s in x.stays:
        number = 3_100_000 + 7 * s.number
        x.add("internacoes", "NR_ATENDIMENTO,CD_PESSOA_FISICA,DT_ENTRADA,DT_ALTA,DS_CLINICA,DT_ATUALIZACAO", number, 800 + s.patient.number,
              x.event(s, s.start, UK), x.event(s, s.end, UK), x.pick(["Médica", "Cirúrgica"]), (s.end + x.minutes(0, 5000)).strftime(UK))
        for time in x.during(s, 1, 6):
            test, value = x.pick(["Glicose", "Ureia", "Creatinina"]), x.value(",")
            x.add("exames", "NR_ATENDIMENTO,DT_COLETA,NM_EXAME,QT_RESULTADO,DS_UNIDADE", number,
                  x.event(s, time, UK, test, value.replace(",", ".")), test, value, "mg/dL")
    x.attributes = ["Médica"]


@shape(hours=(1, 4))
def ambulance_calls(x):
    for s in x.stays:
        sent, scene, left = x.during(s, 3, 3)
        is_taken = x.chance(0.6)
        x.add("incidents", "Incident,Category,Call received,Dispatched,At scene,Left scene,Handover,Crew,Response (s)", f"23{s.number:07}", x.pick(["C1", "C2", "C3"]),
              x.event(s, s.start), x.event(s, sent, ISO, "disp"), x.event(s, scene, ISO, "scene"), x.event(s, left) if is_taken else "NULL",
              x.event(s, s.end, ISO, "hand") if is_taken else "NULL", f"A{x.random.randint(10, 19)}", (scene - s.start).seconds)
    x.attributes = ["C2"]


@shape()
def warehouse_of_facts_and_dimensions(x):
    for p in x.patients:
        x.add("DimPatient", "PatientKey,FirstName,LastName,BirthDate,Sex", p.number, p.forename, p.surname, p.born.strftime(DATE), p.sex)
    for key, name in enumerate(DRUGS, 1):
        x.add("DimMedication", "MedicationKey,MedicationName,Class", key, name, x.pick(["Class A", "Class B"]))
    for s in x.stays:
        x.add("FactEncounter", "EncounterKey,PatientKey,AdmissionInstant,DischargeInstant,LengthOfStay", s.number, s.patient.number,
              x.event(s, s.start), x.event(s, s.end), (s.end - s.start).days)
        for time in x.during(s, 1, 6):
            drug, is_given = x.random.randrange(len(DRUGS)), x.chance(0.85)
            x.add("FactMedAdmin", "MedAdminKey,EncounterKey,MedicationKey,AdministrationInstant,Action", len(x.tables["FactMedAdmin"]) + 1, s.number,
                  drug + 1, x.event(s, time, ISO, DRUGS[drug]) if is_given else time, "Given" if is_given else "Held")
    x.attributes = ["F"]


@shape()
def dates_of_stays_and_times_of_tests(x):
    for s in x.stays:
        x.add("Admissions", "PatientID,AdmissionID,AdmissionStartDate,AdmissionEndDate", f"P-{s.patient.number:04}",
              visit := 1 + sum(other.patient is s.patient and other.number < s.number for other in x.stays),
              x.event(s, s.start, DATE), x.event(s, s.end, DATE))
        for time in x.during(s, 2, 6):
            test, value = x.pick(TESTS), x.value()
            x.add("Labs", "PatientID,AdmissionID,LabName,LabValue,LabUnits,LabDateTime", f"P-{s.patient.number:04}", visit, test, value, "mg/dL",
                  x.event(s, time, ISO, test, value))


@shape()
def imaging_requests_beside_stays(x):
    for s in x.stays:
        x.add("spells", "Spell,Hosp No,Adm,Dis", f"I{s.number + 4000}", f"D{s.patient.number:06}", x.event(s, s.start, UK), x.event(s, s.end, UK))
        for time in x.during(s, 1, 3):
            exam = x.pick(["CT head", "XR chest", "US abdomen"])
            x.add("ris", "Accession,Hosp No,Examination,Requested,Performed,Reported,Reporter", f"RX{len(x.tables['ris']) + 70_000}", f"D{s.patient.number:06}", exam,
                  x.maybe(s, time - x.minutes(1, 15), UK), x.event(s, time, UK, exam), x.maybe(s, time + x.minutes(5, 60), UK), f"Dr {x.pick('ABC')}")


@shape()
def danish_contacts(x):
    x.separator = ";"
    for s in x.stays:
        x.add("kontakter", "recnum,pnr,d_inddto,v_indtime,d_uddto,c_adiag,c_sgh", 9_100_000 + 3 * s.number, 40_000 + s.patient.number,
              x.event(s, s.start, DATE), s.start.hour, x.event(s, s.end, DATE), x.pick(["DI214", "DJ189"]), x.pick([1301, 4202]))
        for time in x.during(s, 0, 3):
            code = x.pick(["KNFB40", "KJEA01", "UXCA00"])
            x.add("procedurer", "v_recnum,c_opr,d_odto", 9_100_000 + 3 * s.number, code, x.event(s, time, DATE, code))
    x.attributes = ["DJ189"]
# fmt: on
