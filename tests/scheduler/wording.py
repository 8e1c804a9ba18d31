"""Says a time in each language. It shares no word list with the grammar's tables."""

from msgspec import Struct


class Wording(Struct):
    weekdays: str
    months: str
    tomorrow: str
    weekday: str
    date: str
    daily: str
    weekly: str
    every_other: str
    monthly: str
    last_day: str
    clocks: list[str]  # by 24 hours
    morning: str
    evening: str
    wait: str
    for_days: str
    both: str
    texts: list[str]
    gap: str = " "

    def name(self, weekday):
        return self.weekdays.split()[weekday]


NUMBERS = "1 2 3 4 5 6 7 8 9 10 11 12"
WORDINGS = {
    "en": Wording(
        "Monday Tuesday Wednesday Thursday Friday Saturday Sunday",
        "January February March April May June July August September October November December",
        *["tomorrow", "on {}", "on {day} {month}", "every day", "every {}", "every other {}"],
        *["monthly on the {}th", "on the last day of the month", ["at {h:02}:{m:02}", "{h:02}:{m:02}"]],
        *["at {h}:{m:02} am", "at {h}:{m:02}pm", "in {} minutes", "for {} days", " and "],
        ["water the plants", "buy 2 tickets"],
    ),
    "de": Wording(
        "Montag Dienstag Mittwoch Donnerstag Freitag Samstag Sonntag",
        "Januar Februar März April Mai Juni Juli August September Oktober November Dezember",
        *["morgen", "am {}", "am {day}. {month}", "täglich", "jeden {}", "jeden zweiten {}"],
        *["jeden Monat am {}.", "am letzten Tag des Monats", ["um {h:02}:{m:02}", "{h:02}.{m:02} Uhr"]],
        *["um {h}:{m:02} morgens", "abends um {h}:{m:02}", "in {} Minuten", "für {} Tage", " und "],
        ["Blumen gießen", "Oma anrufen"],
    ),
    "es": Wording(
        "lunes martes miércoles jueves viernes sábado domingo",
        "enero febrero marzo abril mayo junio julio agosto septiembre octubre noviembre diciembre",
        *["mañana", "el {}", "el {day} de {month}", "todos los días", "cada {}", "cada dos semanas el {}"],
        *["el {} de cada mes", "el último día de cada mes", ["a las {h:02}:{m:02}"]],
        *["a las {h}:{m:02} de la mañana", "a las {h}:{m:02} de la tarde", "en {} minutos"],
        *["durante {} días", " y ", ["regar las plantas", "comprar 2 entradas"]],
    ),
    "fr": Wording(
        "lundi mardi mercredi jeudi vendredi samedi dimanche",
        "janvier février mars avril mai juin juillet août septembre octobre novembre décembre",
        *["demain", "{}", "le {day} {month}", "tous les jours", "chaque {}", "un {} sur deux"],
        *["le {} de chaque mois", "le dernier jour du mois", ["à {h:02}h{m:02}", "à {h:02}:{m:02}"]],
        *["à {h}h{m:02} du matin", "à {h}h{m:02} du soir", "dans {} minutes", "pendant {} jours", " et "],
        ["arroser les plantes", "acheter 2 billets"],
    ),
    "pt": Wording(
        "segunda-feira terça-feira quarta-feira quinta-feira sexta-feira sábado domingo",
        "janeiro fevereiro março abril maio junho julho agosto setembro outubro novembro dezembro",
        *["amanhã", "{}", "dia {day} de {month}", "todos os dias", "toda {}", "a cada duas semanas {}"],
        *["dia {} de cada mês", "no último dia do mês", ["às {h:02}h{m:02}", "às {h:02}:{m:02}"]],
        *["às {h}:{m:02} da manhã", "às {h}:{m:02} da noite", "daqui a {} minutos", "por {} dias", " e "],
        ["regar as plantas", "comprar 2 ingressos"],
    ),
    "ru": Wording(
        "понедельник вторник среду четверг пятницу субботу воскресенье",
        "января февраля марта апреля мая июня июля августа сентября октября ноября декабря",
        *["завтра", "в {}", "{day} {month}", "каждый день", "каждый {}", "раз в две недели в {}"],
        *["каждый месяц {} числа", "в последний день месяца", ["в {h:02}:{m:02}"]],
        *["в {h}:{m:02} утра", "в {h}:{m:02} вечера", "через {} минут", "в течение {} дней", " и "],
        ["полить цветы", "купить 2 билета"],
    ),
    "zh": Wording(
        "周一 周二 星期三 周四 星期五 周六 周日",
        NUMBERS,
        *["明天", "{}", "{month}月{day}日", "每天", "每{}", "每两周的{}", "每月{}号", "每月最后一天"],
        *[
            ["{h:02}:{m:02}", "{h:02}点{m:02}分"],
            "早上{h}点{m}分",
            "晚上{h}点{m}分",
            "{}分钟后",
            "连续{}天",
            "和",
        ],
        ["浇花", "买两张票"],
        "",
    ),
    "ja": Wording(
        "月曜日 火曜日 水曜 木曜日 金曜 土曜日 日曜日",
        NUMBERS,
        *["明日", "{}に", "{month}月{day}日に", "毎日", "毎週{}", "隔週{}", "毎月{}日に", "毎月末に"],
        *[
            ["{h:02}:{m:02}に", "{h:02}時{m:02}分に"],
            "午前{h}時{m}分に",
            "午後{h}時{m}分に",
            "{}分後に",
            "{}日間",
            "と",
        ],
        ["ゴミ出し", "チケットを2枚買う"],
        "",
    ),
}
