from tbc.check.meaning import Meaning as Meaning
