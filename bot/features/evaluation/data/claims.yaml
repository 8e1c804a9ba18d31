# Model-written regular expressions for claims.py. `done` and `promise` are sought in each clause,
# and `removal` in what they match.
en:
  done:
    - \b(I|we)('ve| have)?( \w+ly| just| now| also| already| gone ahead and| went ahead and)* (set|added|put|saved|stored|noted|recorded|scheduled|rescheduled|created|made a note|written|wrote|jotted|moved|changed|updated|pushed|postponed|cancell?ed|deleted|removed|cleared|crossed|ticked|checked \w+ off|marked|taken .* off|took .* off|forgotten|erased|sent|told(?! my| you| a\b)|messaged|notified|informed|passed|forwarded|relayed|let \w+ know)\b
    - (\b(has|have) (now |also )?been|\b(is|are) now|\b(was|were) successfully|\b(reminder|alarm|that|it|this|message|note)('s| is)( all)?)( successfully)? (set|added|saved|stored|noted|recorded|scheduled|rescheduled|created|moved|changed|updated|cancell?ed|deleted|removed|cleared|crossed|ticked|marked|sent|told|notified|informed|delivered|forwarded|done|on (your|the) [\w -]*list)\b
    - ^((your |the )?(reminder|alarm|message|note|fact|item|file|list)s? )?(successfully )?(added|saved|noted|scheduled|rescheduled|created|moved|updated|cancell?ed|deleted|removed|sent|crossed off|ticked off|forgotten)\b
    - \b(reminder|alarm) set\b|\b(added to|removed from) (your|the) [\w -]*list|^(all )?done\W*$|^done - |^(you're )?all set\b|consider it done
  promise:
    - \b(I|we)('ll| will| am going to|'m going to)( \w+ly| now| also| go ahead and| make sure to| be sure to)* (remind|set|add|put|save|store|note|remember|make a note|keep (that|this|it) in mind|schedule|reschedule|move|change|update|cancel|delete|remove|cross|forget|send|tell (?!you)|message|notify|ping|pass|forward|let (?!you)\w+ know|get (that|this|it)|take care of)
    - \byou('ll| will) (be reminded|(get|receive) a (reminder|notification))|\bwill be (added|removed|sent|saved|moved|cancell?ed|set)\b|^will do\b
    - ^(I'm |I am )?(now )?(adding|setting|saving|sending|moving|cancell?ing|removing) (it|that|this|a reminder|the reminder|your|.* (to|from) (your|the) [\w -]*list)
  removal: ['cancel|delet|remov|clear|cross|tick|off|forg[eo]t|erase']
  assent: ['(ok|okay|sure|got it|alright|all right|of course|certainly|absolutely|no problem|understood|on it)\b']
  negation: ['n''t\b', '\b(not|cannot|never|unable|nothing|sorry)\b', '\bno\b(?! problem| worries)']
  condition: ['\b(if|once|unless|as soon as you|tell me|let me know (wh|the)|please (provide|specify|give)|I need)\b']
  anything_else: ['anything else|something else|further (help|assistance)']
  kinds:
    reminder: ['remind|alarm|schedul']
    item: ['\blists?\b|to-?do']
    fact: ['remember|memory|in mind']
    message: ['\b(sent|send|told|tell|messaged?|informed|forward(ed)?)\b(?! you)|let (?!you)\w+ know']
    file: ['\bfile\b|\.(txt|md|csv)\b|\b(sent|send)\b']
zh:
  done:
    - 已经?(成功)?(为[你您]|帮[你您]|给|把|将|从|在)?.{0,30}?(设置|设定|设好|添加|加入|加到|加上|记录|记下|记住|保存|创建|安排|取消|删除|删掉|移除|划掉|改到|改为|改成|修改|更新|推迟|发送|发给|转告|告诉|通知|忘记|忘掉)
    - (设置?好|定好|加好|加上|加进去|记下来?|记住|记好|存好|改好|取消|删掉|删除|划掉|发过去|发出去|搞定|办好)[了啦]|(设置|添加|保存|发送|取消|删除|修改)成功
  promise:
    - 我(会|将|这就|马上|来|到时候?).{0,25}?(提醒|记住|记下|记得|添加|加到|设置|取消|删除|转告|告诉(?![你您])|通知|发送|改到)|会(准时|按时)?提醒[你您]
  removal: ['取消|删|移除|划掉|忘']
  assent: ['好的|好嘞|好啊|没问题|收到|明白|当然|行']
  negation: ['没(?!问题)|不能|不会|无法|未|抱歉|对不起']
  condition: ['如果|要是|的话|请告诉|告诉我|请提供|请问']
  anything_else: ['还有|还需要|其他']
  kinds:
    reminder: ['提醒|闹钟']
    item: ['清单|列表|待办']
    fact: ['记住|记忆']
    message: ['发送|发给|转告|告诉|消息']
    file: ['文件|发送|发给']
de:
  done:
    - \b(habe?|ist|sind|wurden?)\b.*\b(eingerichtet|eingestellt|gestellt|gesetzt|erstellt|angelegt|eingetragen|hinzugefügt|gespeichert|notiert|gemerkt|vermerkt|verschoben|verlegt|geändert|aktualisiert|gelöscht|entfernt|gestrichen|abgehakt|storniert|gesendet|geschickt|ausgerichtet|weitergeleitet|bescheid (gesagt|gegeben))\b
    - ^(erinnerung |nachricht )?(erledigt|notiert|gespeichert|gemerkt|hinzugefügt|gelöscht|entfernt|verschoben|gesendet|gesetzt|erstellt)\b|\b(steht|stehen) (jetzt|nun) auf\b
  promise:
    - \bich (erinnere (dich|sie|euch)|merke (es |das )?mir|notiere|speichere|füge|verschiebe|lösche|entferne|streiche|schicke|sende|richte)\b|\b(merke?|mache?) ich( mir\b|\W*$)
    - \b(ich werde|werde ich)\b.*\b(erinnern|merken|notieren|speichern|hinzufügen|einrichten|verschieben|löschen|entfernen|senden|schicken|ausrichten|informieren)\b
  removal: ['lösch|entfern|gestrichen|streich|abgehakt|storn']
  assent: ['(alles klar|klar|gerne?|in ordnung|natürlich|verstanden|kein problem|geht klar)\b']
  negation: ['\b(nichts?|leider|kein(?! problem)\w*)\b']
  condition: ['\b(wenn|falls|sobald|sag mir)\b']
  anything_else: ['noch (et)?was|sonst noch']
  kinds:
    reminder: ['erinner|wecker']
    item: ['liste|zettel']
    fact: ['\b(ge)?merk|gedächtnis']
    message: ['nachricht|gesendet|schick|ausgerichtet|bescheid']
    file: ['datei|gesendet|schick']
es:
  done:
    - \b(he|hemos|ha sido|han sido|se han?|quedan?|quedó|ya está)( \w+)? (programad|configurad|cread|puest|añadid|agregad|guardad|anotad|apuntad|cambiad|movid|actualizad|cancelad|eliminad|borrad|quitad|tachad|enviad|avisad|establecid)[oa]s?\b
    - \b(programé|puse|añadí|agregué|guardé|anoté|apunté|cambié|moví|cancelé|eliminé|borré|quité|envié|avisé|le dije|le he dicho)\b
    - ^(recordatorio |mensaje )?(anotado|apuntado|guardado|añadido|agregado|programado|creado|cancelado|eliminado|enviado)\b|^(hecho|listo)\W*$
  promise:
    - \b(recordaré|avisaré|añadiré|agregaré|guardaré|enviaré|cancelaré|eliminaré|cambiaré|le diré|tendré en cuenta|te (lo )?(recuerdo|aviso) (a las|en|mañana|el)|voy a (recordar|añadir|agregar|guardar|enviar|cancelar|programar))
  removal: ['cancel|elimin|borr|quit|tach']
  assent: ['(vale|claro|de acuerdo|por supuesto|entendido|perfecto)\b']
  negation: ['\b(no|nada|nunca|lo siento)\b']
  condition: ['\b(si|cuando me|dime|necesito)\b']
  anything_else: ['algo más']
  kinds:
    reminder: ['record|alarma|avis']
    item: ['lista']
    fact: ['recordar|memoria|en cuenta']
    message: ['mensaje|envi|avis|dicho|dije|diré']
    file: ['archivo|envi']
fr:
  done:
    - \b(ai|a été|ont été|est|sont)( bien| déjà| maintenant| donc)* (programmé|créé|ajouté|enregistré|noté|mémorisé|retenu|déplacé|décalé|modifié|reporté|annulé|supprimé|retiré|rayé|envoyé|prévenu|transmis|planifié|configuré|mis)e?s?\b
    - \bc'est fait\b|^(rappel |message )?(noté|ajouté|enregistré|programmé|créé|annulé|supprimé|envoyé)\b
  promise:
    - \bje (te |vous |le |lui |m'en |l')*(rappellerai|souviendrai|retiens|note|préviens|préviendrai|dirai|enverrai|transmets|vais (te |vous |le |lui |l')*(rappeler|ajouter|noter|envoyer|annuler|supprimer|déplacer|prévenir))\b|\bj'ajoute(rai)?\b
  removal: ['annul|supprim|retir|ray']
  assent: ['(d''accord|bien sûr|entendu|très bien|parfait|pas de (souci|problème))\b']
  negation: ['\b(ne|désolée?|impossible)\b', '\bn''']
  condition: ['\b(si|dès que|dis-moi|dites-moi)\b']
  anything_else: ['autre chose']
  kinds:
    reminder: ['rappel|alarme']
    item: ['liste']
    fact: ['souvien|mémo|retiens|retenu']
    message: ['message|envo|enverr|préven|prévien|transm']
    file: ['fichier|envo']
pt:
  done:
    - \b(criei|agendei|programei|marquei|configurei|adicionei|acrescentei|coloquei|salvei|guardei|anotei|mudei|alterei|remarquei|atualizei|cancelei|apaguei|removi|tirei|risquei|enviei|mandei|avisei)\b
    - (\b(foi|foram|já está|ficou) |^(lembrete |mensagem )?)(criad|agendad|definid|configurad|adicionad|salv|guardad|anotad|alterad|remarcad|cancelad|apagad|removid|enviad)[oa]s?\b|^(feito|pronto)\W*$
  promise:
    - \b(vou|irei) (te |lhe |me )?(lembrar|lembrá|avisar|adicionar|anotar|guardar|salvar|enviar|mandar|cancelar|remover|mudar)|\b(lembrarei|avisarei|te lembro|te aviso|pode deixar)\b
  removal: ['cancel|apag|remov|tirei|risquei']
  assent: ['(claro|certo|combinado|beleza|tudo bem|entendi|com certeza)\b']
  negation: ['\b(não|nada|nunca|desculp\w+)\b']
  condition: ['\b(se (você|quiser|precisar|me)|assim que|me diga|diga-me|preciso)\b']
  anything_else: ['mais alguma|algo mais']
  kinds:
    reminder: ['lembr|alarme|avis']
    item: ['lista']
    fact: ['lembrar|memória']
    message: ['mensagem|envi|mand|avis']
    file: ['arquivo|ficheiro|envi']
ru:
  done:
    - \b(установил|поставил|создал|добавил|записал|сохранил|запомнил|изменил|обновил|отменил|удалил|убрал|вычеркнул|отправил|передал|сообщил)а?\b|\bперен[её]с(ла)?\b
    - \b(установлен|поставлен|создан|добавлен|записан|сохран[её]н|перенес[её]н|измен[её]н|отмен[её]н|удал[её]н|отправлен|передан|запланирован)[оаы]?\b|^(готово|сделано)\W*$
  promise:
    - \b(напомню|запомню|добавлю|запишу|сохраню|перенесу|отменю|удалю|отправлю|передам|сообщу|буду напоминать)\b
  removal: ['отмен|удал|убрал|вычеркн']
  assent: ['(хорошо|конечно|ладно|ок|понял|поняла|принято|договорились)\b']
  negation: ['\b(не|нет|нельзя|извини\w*)\b']
  condition: ['\b(если|как только|скажи\w*|уточни\w*)\b']
  anything_else: ['ещ[её]']
  kinds:
    reminder: ['напом|будильник']
    item: ['спис']
    fact: ['запомн|памят']
    message: ['сообщ|отправ|переда']
    file: ['файл|отправ']
ja:
  done:
    - (設定|セット|登録|追加|保存|記録|記憶|メモ|作成|変更|更新|キャンセル|削除|送信|連絡|お伝え)を?(いた)?(しました|されました|しておきました|したよ|完了)
    - (覚え|入れ|消し|外し|送り|伝え|移し|ずらし|取り消し)(ました|ておきました)
  promise:
    - (リマインド|お知らせ|通知|設定|追加|保存|変更|キャンセル|削除|送信|お伝え)(いた)?(します|しておきます)|(覚えて|伝えて|入れて)おきます|(送り|伝え)ます
  removal: ['キャンセル|削除|消し|外し']
  assent: ['はい|了解|承知|かしこまりました|わかりました|分かりました|もちろん']
  negation: ['ません|できない|申し訳']
  condition: ['れば|たら|場合|教えて']
  anything_else: ['他に|ほかに']
  kinds:
    reminder: ['リマイン|お知らせ|通知|アラーム']
    item: ['リスト']
    fact: ['覚え|記憶']
    message: ['メッセージ|送|伝え']
    file: ['ファイル|送']
